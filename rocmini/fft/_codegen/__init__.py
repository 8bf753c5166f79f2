"""Turns sweeps into launches: butterflies, constants, tables and the Stockham kernels."""
