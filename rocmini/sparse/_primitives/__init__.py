"""Checks, searches, sorts and ordered reductions on plain arrays."""
