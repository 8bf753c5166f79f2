"""Chooses the sweeps through memory, and the geometry of each one's blocks."""
