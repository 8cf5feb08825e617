"""Speech detection. Arrays in, arrays out."""
