"""Records the array work of a function, and runs it in as few kernels as it can."""

from .function import Fused, fuse

__all__ = ["Fused", "fuse"]
