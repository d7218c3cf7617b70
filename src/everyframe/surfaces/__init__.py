"""The ways in, each derived from the command registry."""
