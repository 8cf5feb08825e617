"""From files and streams to samples."""
