"""One command to a module. The module and its function share the command's name."""
