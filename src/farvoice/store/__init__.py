"""Model directories: their files, their speakers, and migrations from earlier formats."""
