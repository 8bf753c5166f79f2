"""Chooses the parts of CuPy to replace."""

import warnings

from rocmini.fft import patching as transforms
from rocmini.runtime.dispatch import gpu_module, why_no_gpu
from rocmini.runtime.replacing import Patch

from . import corrections, matrices, products, signals, solvers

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
        Whether to reach the namesakes of `rocmini.signal` in ``cupyx.scipy.signal``. The rest of
        that package follows `fft`.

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
        (products.replacements, sparse),
        (corrections.replacements, sparse),
        (solvers.replacements, sparse),
        (signals.replacements, signal),
    ]
    return Patch(*(group for group, is_wanted in groups if is_wanted))
