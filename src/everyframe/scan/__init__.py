"""Merges requests for measures, runs the one pass, and caches the results."""
