"""Checking that a reframed video is a crop of its source."""
