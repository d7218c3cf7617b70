"""Reading and writing users' files: the one place where paths are checked."""
