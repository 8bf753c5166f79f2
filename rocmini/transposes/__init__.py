"""Transposes of any axes, and the transpose fused with FFT twiddles."""

from .api import transpose, transpose_twiddle

__all__ = ["transpose", "transpose_twiddle"]
