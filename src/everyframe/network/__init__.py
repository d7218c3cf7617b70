"""Fetching what a user names by URL."""
