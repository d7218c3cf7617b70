"""Tools for making media and running the installed command."""
