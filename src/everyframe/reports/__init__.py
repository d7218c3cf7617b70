"""Documents rendered from results."""
