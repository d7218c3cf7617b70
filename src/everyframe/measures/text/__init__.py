"""The text index: every line that the screen showed, with when and where."""
