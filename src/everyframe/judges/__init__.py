"""Judges score a clip against criteria. Pass or fail is worked out from their scores, never by them."""
