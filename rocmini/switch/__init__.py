"""Unedited CuPy programs on rocmini's kernels. Only this package uses CuPy's private names."""

from .patching import patch_cupy

__all__ = ["patch_cupy"]
