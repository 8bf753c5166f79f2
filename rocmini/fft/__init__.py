"""Fast Fourier transforms."""

from .plan import Plan
from .tables import twiddles

__all__ = ["Plan", "twiddles"]
