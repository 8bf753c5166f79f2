"""Convolution and correlation, and the choice between the direct method and the FFT."""

import math

import numpy as np

from rocmini.fft import fftconvolve
from rocmini.fft.convolution import check_pair, in_scipy
from rocmini.primitives.reductions import any_true, norm2
from rocmini.runtime.arrays import check_size
from rocmini.runtime.executor import Array, ArrayLike, Backend, Executor
from rocmini.runtime.integers import Integers

from ._calling import backend_and_array, on_arrays
from ._coefficients import for_kernels
from ._filters import direct
from ._filters.direct import MAX_RANK, MAX_TAPS

_LAUNCH_PRODUCTS = 2**31  # that take as long as the launches of the transforms
_LONGEST_SUM = 8192  # taps; a thread adds them up one after another
_EXACT_PRODUCT = 2**44  # of the two norms; below it, a transform's rounding is far below 1/2


def oaconvolve(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Integers | None = None
) -> Array:
    """The linear convolution of two arrays, as ``scipy.signal.oaconvolve``.

    Parameters
    ----------
    in1, in2, mode, axes
        As for `rocmini.fft.fftconvolve`, which this calls: it uses overlap-save where that pays.

    Returns
    -------
    array
        A new array on the inputs' device.

    Examples
    --------
    >>> print(rocmini.signal.oaconvolve(cp.asarray([1.0, 2.0, 3.0]), cp.ones(2)).round(6))
    [1. 3. 5. 3.]
    """
    return fftconvolve(in1, in2, mode, axes)


@on_arrays("in1", "in2", host="body")
def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Array:
    """The linear convolution of two arrays along every axis, as ``scipy.signal.convolve``.

    Parameters
    ----------
    in1, in2 : array_like
        With the same number of axes.
    mode : {"full", "same", "valid"}
        The whole result, its middle in the shape of `in1`, or the part that needs no padding.
    method : {"auto", "direct", "fft"}
        "auto" takes the faster one. As with "direct", integers are exact, and a NaN or an infinity
        reaches only the sums that it is a term of.

    Returns
    -------
    array
        Of the inputs' common dtype. Integers wrap round.

    Notes
    -----
    For integers with many taps, "auto" synchronizes to read their magnitudes. Where its
    transform meets a NaN or an infinity, it takes as long as "direct".

    Examples
    --------
    >>> print(rocmini.signal.convolve(cp.asarray([1, 2, 3]), cp.asarray([1, 10])))
    [ 1 12 23 30]
    """
    return _convolve(*backend_and_array(in1), in2, mode, method)


@on_arrays("in1", "in2", host="body")
def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Array:
    """The cross-correlation of two arrays, as ``scipy.signal.correlate``.

    Parameters
    ----------
    in1, in2, mode, method
        As for `convolve`, with `in2` reversed and conjugated. It synchronizes when that does.

    Returns
    -------
    array
        Of the inputs' common dtype.

    Examples
    --------
    >>> print(rocmini.signal.correlate(cp.asarray([1, 2, 3]), cp.asarray([1, 10])))
    [10 21 32  3]
    """
    backend, second = backend_and_array(in2)
    second = second[(*[slice(None, None, -1)] * second.ndim, ...)]
    if second.dtype.kind == "c":
        second = backend.xp.asarray(second.conj())
    return _convolve(backend, in1, second, mode, method)


def _convolve(backend: Backend, in1: Array, in2: Array, mode: str, method: str) -> Array:
    check_pair(in1, in2, mode)
    if method not in ("auto", "direct", "fft"):
        raise ValueError(
            f"Acceptable method flags are 'auto', 'direct', or 'fft'; got method={method!r}"
        )
    if in1.size == 0 or in2.size == 0:
        raise ValueError(f"in1 and in2 cannot be empty; their shapes are {in1.shape}, {in2.shape}")
    if in1.ndim == 0:
        return in1 * in2
    check_nested(in1, in2, mode)
    check_size("the result", shape := output_shape(in1, in2, mode))

    dtype = np.promote_types(in1.dtype, in2.dtype)
    is_integer, working = dtype.kind in "biu", np.dtype("f") if dtype.char == "e" else dtype
    method = "direct" if min(in1.size, in2.size) == 1 else method
    starts = tuple((n + m - 1 - kept) // 2 for n, m, kept in zip(in1.shape, in2.shape, shape))
    is_host, draft = not isinstance(backend, Executor), None
    if is_host and method != "fft" and not (np.isfinite(in1).all() and np.isfinite(in2).all()):
        full = convolve_non_finite(backend, in1.astype(working), in2.astype(working), method)
        return full[tuple(slice(i, i + n) for i, n in zip(starts, shape))].astype(dtype)
    if method == "fft" or (method == "auto" and not _prefers_direct(backend, in1, in2, mode)):
        inputs = [x.astype(float if is_integer else working, copy=False) for x in (in1, in2)]
        if not is_integer:
            in1, in2 = inputs
            draft = fftconvolve(in1, in2, mode)
            if method == "fft" or _is_known_finite(backend, draft, in1, in2):
                return draft.astype(dtype, copy=False)
        elif method == "fft" or math.prod(map(norm2, inputs)) < _EXACT_PRODUCT:
            rounded = backend.xp.rint(fftconvolve(inputs[0], inputs[1], mode))
            return rounded.astype(np.uint64 if dtype == np.uint64 else np.int64).astype(dtype)
    if not isinstance(backend, Executor):
        in1, in2 = (x.astype(working, copy=False) for x in (in1, in2))
        return in_scipy("convolve", in1, in2, mode, "direct").astype(dtype, copy=False)
    taps, signal = map(for_kernels, sorted((in2, in1), key=lambda x: x.size))
    out = backend.empty(shape, working) if draft is None else backend.xp.ascontiguousarray(draft)
    direct.convolve(backend, signal, taps, out, starts, repairs=draft is not None)
    return out.astype(dtype, copy=False)


def check_nested(in1: Array, in2: Array, mode: str) -> None:
    pairs = list(zip(in1.shape, in2.shape))
    if mode == "valid" and any(n < m for n, m in pairs) and any(n > m for n, m in pairs):
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension; "
            f"in1 has shape {in1.shape} and in2 has shape {in2.shape}"
        )


def _is_known_finite(backend: Backend, draft: Array, in1: Array, in2: Array) -> bool:
    """A check would synchronize, so it is left to the direct kernel wherever that can run."""
    if (
        isinstance(backend, Executor)
        and in1.ndim <= MAX_RANK
        and min(in1.size, in2.size) <= MAX_TAPS
    ):
        return False
    return not any_true(backend, ~backend.xp.isfinite(draft))


def convolve_non_finite(
    backend: Backend, in1: np.ndarray, in2: np.ndarray, method: str
) -> np.ndarray:
    """The full convolution. SciPy's direct method would multiply a NaN by the zero padding."""
    finite = [np.where(np.isfinite(x), x, 0) for x in (in1, in2)]
    total = _convolve(backend, finite[0], finite[1], "full", method)
    for x, other in (in1, in2), (in2, in1):
        for index in np.argwhere(~np.isfinite(x)):
            with np.errstate(invalid="ignore"):
                total[tuple(map(slice, index, index + other.shape))] += x[tuple(index)] * other
    return total


def _prefers_direct(backend: Backend, in1: Array, in2: Array, mode: str) -> bool:
    if not isinstance(backend, Executor):
        return in_scipy("choose_conv_method", in1, in2, mode) == "direct"
    overlaps = list(map(min, in1.shape, in2.shape))
    outputs = math.prod(output_shape(in1, in2, mode))
    terms, axes = math.prod(overlaps), sum(n > 1 for n in overlaps)
    tuning = backend.target.tuning
    as_many = tuning.direct_taps if axes < 2 else tuning.direct_taps_across
    transforms = as_many * max(outputs, in1.size, in2.size) + _LAUNCH_PRODUCTS
    products = terms * outputs * (3 if in1.dtype.kind == in2.dtype.kind == "c" else 1)
    return in1.ndim <= MAX_RANK and terms <= _LONGEST_SUM and products <= transforms


def output_shape(in1: Array, in2: Array, mode: str) -> tuple[int, ...]:
    pairs = zip(in1.shape, in2.shape)
    return tuple({"full": n + m - 1, "same": n, "valid": abs(n - m) + 1}[mode] for n, m in pairs)
