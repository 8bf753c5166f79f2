"""Unedited CuPy programs on rocmini's kernels. CuPy's classes stay; what they call changes."""

from .patching import patch_cupy

__all__ = ["patch_cupy"]
