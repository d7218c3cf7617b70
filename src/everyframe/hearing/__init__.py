"""Speech recognition, by Whisper. It needs the `speech` extra."""
