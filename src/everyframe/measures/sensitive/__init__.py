"""Text that should not be on screen: what it looks like, and where the text index holds it."""
