"""The toy corpus and real corpora, as data directories."""
