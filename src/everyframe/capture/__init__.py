"""Recorders and their logs."""
