"""Who spoke when: speech is cut into short pieces, the pieces are grouped by voice, and the groups are named."""
