"""Fast FFTs, signal processing, sparse matrices, solvers and fusion for AMD and NVIDIA GPUs."""

from importlib import import_module
from typing import TYPE_CHECKING

from .runtime.importing import lazy_names, when_imported

__version__ = "0.2.0"
__all__ = [
    "emulate",
    "fft",
    "fuse",
    "limit_lds",
    "nufft",
    "patch_cupy",
    "profile",
    "release_captures",
    "signal",
    "sparse",
    "transpose",
    "transpose_twiddle",
]

if TYPE_CHECKING:
    from . import dask as dask
    from . import fft, nufft, signal, sparse
    from . import torch as torch
    from .fusion import fuse
    from .runtime.dispatch import emulate, limit_lds, release_captures
    from .runtime.profiling import profile
    from .switch import patch_cupy
    from .transposes import transpose, transpose_twiddle
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            ".": "dask fft nufft signal sparse torch",
            ".fusion": "fuse",
            ".runtime.dispatch": "emulate limit_lds release_captures",
            ".runtime.profiling": "profile",
            ".switch": "patch_cupy",
            ".transposes": "transpose transpose_twiddle",
        },
    )

when_imported("cupy", lambda cupy: import_module(".switch.exports", __name__).watch(cupy))
