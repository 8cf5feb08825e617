"""Gaussian mixtures and hidden Markov models. Arrays in, arrays out."""
