"""Training that is spread over jobs: each accumulates statistics, and their sum makes one update."""
