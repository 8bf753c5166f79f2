"""Runs kernels through CuPy, which no other package imports."""
