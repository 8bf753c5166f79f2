"""Compiles kernels for a GPU, side by side and ahead of their use. It needs no CuPy."""
