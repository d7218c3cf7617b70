"""Every command as a tool of the Model Context Protocol."""
