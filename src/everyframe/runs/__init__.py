"""Comparing two recordings of the same test, whatever their timing."""
