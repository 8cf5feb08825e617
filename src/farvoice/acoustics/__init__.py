"""Rooms and microphone arrays. Arrays in, arrays out."""
