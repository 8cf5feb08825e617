"""One command per module: files in, files out. A module's `run` function is its command line."""
