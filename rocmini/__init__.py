"""Fast FFTs, transposes and sparse matrices for AMD and NVIDIA GPUs, on CuPy."""

import importlib
from types import ModuleType

from . import fft, sparse
from .runtime.dispatch import emulate, limit_lds
from .transposes import transpose, transpose_twiddle

__version__ = "0.1.0"
__all__ = ["emulate", "fft", "limit_lds", "sparse", "transpose", "transpose_twiddle"]


def __getattr__(name: str) -> ModuleType:
    if name != "dask":  # which is optional, and slow to import
        raise AttributeError(f"module 'rocmini' has no attribute {name!r}")
    return importlib.import_module("rocmini.dask")
