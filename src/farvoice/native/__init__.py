"""Vectors and compilation, for the numerical packages alone."""
