"""The Python API over saved recognisers: enrol, identify, verify and listen."""
