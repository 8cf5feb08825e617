"""Saved recognisers: enrol, identify, verify and listen."""
