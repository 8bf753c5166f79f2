"""Fast FFTs, transposes and sparse matrices for AMD and NVIDIA GPUs, on CuPy."""

from . import fft, sparse
from .runtime.dispatch import emulate, limit_lds
from .transposes import transpose, transpose_twiddle

__version__ = "0.1.0"
__all__ = ["emulate", "fft", "limit_lds", "sparse", "transpose", "transpose_twiddle"]
