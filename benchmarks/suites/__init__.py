"""One benchmark to a module."""
