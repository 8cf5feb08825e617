"""Error measures and calibration. Arrays in, arrays out."""
