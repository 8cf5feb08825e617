"""Cepstra and filterbanks. Arrays in, arrays out."""
