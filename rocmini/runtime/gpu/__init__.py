"""Runs kernels through CuPy, which no other package imports."""

import re

import cupy

if tuple(map(int, re.findall(r"\d+", cupy.__version__)[:2])) < (14, 2):
    raise ImportError(f"rocmini needs CuPy 14.2 or later; this is {cupy.__version__}")
