"""Triangular solves and ILU(0), level by level. No block ever waits for another."""
