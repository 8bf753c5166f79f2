"""`fftconvolve`: what its modes and axes mean."""

import functools
from typing import Any

import numpy as np

from rocmini.runtime.arrays import check_numbers, check_size, readable
from rocmini.runtime.executor import Array, ArrayLike, Backend, Executor
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import Integers
from rocmini.runtime.locating import locate, require_same_device

from ._execution.convolving import Crop, batch_shape, convolution_dtype, convolve_by_fft
from ._problem.request import axes_and_lengths, integers


def fftconvolve(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Integers | None = None
) -> Array:
    """The linear convolution of two arrays, as ``scipy.signal.fftconvolve``.

    Parameters
    ----------
    in1, in2 : array_like
        With the same number of axes, and both on the GPU or both on the host.
    mode : {"full", "same", "valid"}
        The whole result, its middle in the shape of `in1`, or the part that needs no padding.
    axes : int or sequence of int, optional
        The axes to convolve along. The default is all; the others broadcast.

    Returns
    -------
    array
        A new array on the inputs' device.

    Notes
    -----
    A long signal with a short kernel is filtered frame by frame, by overlap-save.

    References
    ----------
    K. Adámek, S. Dimoudi, M. Giles and W. Armour, "GPU fast convolution via the overlap-and-save
    method in shared memory", arXiv:1910.01972, 2019.

    Examples
    --------
    >>> print(fft.fftconvolve(cp.asarray([1.0, 2.0, 3.0]), cp.ones(2)).round(6))
    [1. 3. 5. 3.]
    """
    backend, first = locate("in1", in1)
    return _fftconvolve(backend, first, require_same_device(backend, "in1", "in2", in2), mode, axes)


def check_pair(in1: Array, in2: Array, mode: str) -> None:
    check_numbers("in1", in1)
    check_numbers("in2", in2)
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"acceptable mode flags are 'valid', 'same', or 'full'; got mode={mode!r}")
    if in1.ndim != in2.ndim:
        raise ValueError(
            f"in1 and in2 should have the same dimensionality; got {in1.shape} and {in2.shape}"
        )


def _fftconvolve(backend: Backend, in1: Array, in2: Array, mode: str, axes: Any) -> Array:
    check_pair(in1, in2, mode)
    with backend.capturable(in1, in2):
        if in1.size == 0 or in2.size == 0:
            return backend.empty(0, convolution_dtype(in1, in2))
        crops = crops_of(in1.shape, in2.shape, mode, integers("axes", axes) if in1.ndim else None)
        if mode == "same":  # also crops the axes along which in1 is only broadcast
            middles = [slice((m - 1) // 2, (m + 1) // 2) for m in in2.shape]
            in2 = in2[(*(s if n == 1 else slice(None) for s, n in zip(middles, in1.shape)), ...)]
        shape = batch_shape(in1.shape, in2.shape, ())
        check_size("the result", [crops[a].kept if a in crops else n for a, n in enumerate(shape)])
        if not crops:
            return readable(backend, in1) * readable(backend, in2)
        if isinstance(backend, Executor):
            larger, smaller = (in1, in2) if in1.size >= in2.size else (in2, in1)
            return convolve_by_fft(backend, larger, smaller, crops)
        return in_scipy("fftconvolve", in1, in2, mode, tuple(crops))


@functools.lru_cache(1024)
def crops_of(
    first: tuple[int, ...], second: tuple[int, ...], mode: str, axes: tuple[int, ...] | None
) -> dict[int, Crop]:
    if axes == ():
        raise ValueError("when provided, axes cannot be empty")
    # Along an axis where one input has a single item, broadcasting is the convolution.
    axes = axes_and_lengths(first, None, axes)[0]
    lengths = {a: (n, m) for a, (n, m) in enumerate(zip(first, second)) if n > 1 and m > 1}
    if any(n != m for axis, (n, m) in lengths.items() if axis not in axes):
        raise ValueError(f"incompatible shapes for in1 and in2: {first} and {second}")
    if mode == "valid" and {np.sign(n - m) for n, m in lengths.values()} >= {-1, 1}:
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension; "
            f"in1 has shape {first} and in2 has shape {second}"
        )
    crops = {}
    for axis in sorted(lengths.keys() & axes):
        n, m = lengths[axis]
        full = n + m - 1
        count = {"full": full, "same": n, "valid": abs(n - m) + 1}[mode]
        start = (full - count) // 2
        crops[axis] = Crop(start, count, max(full - start, n, m))
    return crops


def in_scipy(name: str, /, *arguments: Any, **options: Any) -> Any:
    """Calls this function of `scipy.signal`."""
    with scipy.fft.set_backend("scipy", only=True):  # rocmini may itself be the backend
        return getattr(scipy.signal, name)(*arguments, **options)
