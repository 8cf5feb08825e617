"""Extractors, which turn a stretch of speech into one vector."""
