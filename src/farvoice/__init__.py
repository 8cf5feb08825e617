"""Speaker identification and verification across a reverberant room."""

__version__ = "0.1.0"
