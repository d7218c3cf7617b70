"""Video, sound and pictures, as a player presents them. The only importer of av."""
