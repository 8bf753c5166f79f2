"""Non-uniform FFTs of types 1 and 2, in one to three dimensions."""

from .plan import Plan
from .simple import nufft1d1, nufft1d2, nufft2d1, nufft2d2, nufft3d1, nufft3d2

__all__ = ["Plan", "nufft1d1", "nufft1d2", "nufft2d1", "nufft2d2", "nufft3d1", "nufft3d2"]
