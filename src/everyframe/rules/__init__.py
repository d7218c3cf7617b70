"""The rules of `ci`."""
