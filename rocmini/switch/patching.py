"""Chooses the parts of CuPy to replace."""

import warnings
from typing import Any

from rocmini.fft import fftconvolve
from rocmini.fft import patching as transforms
from rocmini.runtime.dispatch import gpu_module, is_cupy, why_no_gpu
from rocmini.runtime.replacing import Patch, Replacement, unpatched

from . import matrices, solvers

_CHECKED_WITH = "14.2"


def patch_cupy(*, fft: bool = True, sparse: bool = True, signal: bool = True) -> Patch:
    """Run CuPy's own FFTs, sparse matrices and solvers on rocmini's kernels, in every thread.

    Parameters
    ----------
    fft : bool
        Whether to reach ``cupy.fft``, ``cupyx.scipy.fft`` and ``cupyx.scipy.fftpack``.
    sparse : bool
        Whether to reach ``cupyx.scipy.sparse`` and its ``linalg``.
    signal : bool
        Whether to fuse ``cupyx.scipy.signal.fftconvolve``. The rest of that package follows `fft`.

    Returns
    -------
    Patch
        It lasts until its ``undo()``, or the end of its ``with`` block.

    Notes
    -----
    CuPy's classes and signatures stay, and it does not matter what was imported before. Patching
    does not wait for the GPU.
    """
    if reason := why_no_gpu():
        raise RuntimeError(f"patch_cupy() needs a GPU. {reason}")
    return patched(fft, sparse, signal)


def patched(fft: bool = True, sparse: bool = True, signal: bool = True) -> Patch:
    """It does not start the GPU's driver."""
    version = gpu_module().cupy.__version__
    if sparse and not version.startswith(f"{_CHECKED_WITH}."):
        message = (
            f"patch_cupy() replaces private methods of CuPy {_CHECKED_WITH}; this is {version}"
        )
        warnings.warn(message, RuntimeWarning, 3)
    groups = [
        (transforms.replacements, fft),
        (matrices.replacements, sparse),
        (solvers.replacements, sparse),
        (_signals, signal),
    ]
    return Patch(*(group for group, is_wanted in groups if is_wanted))


def _signals() -> list[Replacement]:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of CuPy's own JIT
        function = gpu_module().peer("signal").fftconvolve
    original = unpatched(function)

    def convolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
        # CuPy has rules of its own for the types and shapes of other results.
        is_plain = all(is_cupy(x) and x.dtype.char in "fdFD" and x.size > 1 for x in (in1, in2))
        return (fftconvolve if is_plain else original)(in1, in2, mode, axes)

    return [(function, convolve)]
