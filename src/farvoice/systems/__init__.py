"""The recognisers, put together from the numerical packages. The recipe and live use share them."""
