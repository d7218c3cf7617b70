"""Requests for measurements, and their results. Light to import: the pixel work is in `meters`."""
