"""Algebraic multigrid: smoothed aggregation, approximate ideal restriction, and their cycle."""
