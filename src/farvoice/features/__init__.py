"""Cepstra and speech detection. Arrays in, arrays out."""
