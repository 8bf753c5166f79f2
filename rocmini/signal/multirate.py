"""Changes of the sampling rate by filters in the time domain."""

import math
from typing import Any

import numpy as np

from rocmini.fft.convolution import in_scipy
from rocmini.primitives.segmented import segmented_reduce
from rocmini.runtime.arrays import check_size, to_device, to_host, wide_dtype
from rocmini.runtime.cache import kept_result, kept_table
from rocmini.runtime.executor import Array, ArrayLike, Executor
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import as_integer, as_real, ceil_div

from ._calling import backend_and_array, on_arrays, signal_axis
from ._coefficients import coefficients, filtering_dtype, for_kernels, rounded
from ._engines.medians import median_row
from ._filters.linear_filters import cascade
from ._filters.polyphase import Extrapolation, Resampling, resample
from ._filters.tiles import Edge, tap_dtype
from .filtering import apply_filter, transfer_function
from .zero_phase import cascade_both_ways, checked_padding, rational_both_ways

_MODES = {
    "constant": (Edge.CONSTANT, Extrapolation.NONE),
    "wrap": (Edge.WRAP, Extrapolation.NONE),
    "edge": (Edge.NEAREST, Extrapolation.NONE),
    "symmetric": (Edge.REFLECT, Extrapolation.NONE),
    "reflect": (Edge.MIRROR, Extrapolation.NONE),
    **{way.name.lower(): (Edge.CONSTANT, way) for way in Extrapolation if way},
}
_LEVELS = "maximum", "mean", "median", "minimum"
_MAX_RATE, _MAX_TIME = 2**30, 2**62


@on_arrays("x", beside=("h",))
def upfirdn(
    h: ArrayLike,
    x: ArrayLike,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: float = 0,
) -> Array:
    """Upsample, apply an FIR filter and downsample, as ``scipy.signal.upfirdn``.

    Parameters
    ----------
    h : array_like
        The filter's taps, on the host or on the GPU.
    x : array_like
        The signals.
    up, down : int
        The rates, from 1 to 2**30.
    axis : int
        The axis to filter along.
    mode : str
        What lies past a signal's ends: "constant", "wrap", "edge", "symmetric", "reflect",
        "antisymmetric", "antireflect", "smooth" or "line".
    cval : float
        The value for "constant".

    Returns
    -------
    array
        With ``((n - 1) * up + len(h) - 1) // down + 1`` items along `axis`, where `x` has n.

    Examples
    --------
    >>> print(rocmini.signal.upfirdn([0.5, 1, 0.5], cp.asarray([2.0, 4, 6]), up=2))
    [1. 2. 3. 4. 5. 6. 3.]
    """
    backend, x = backend_and_array(x)
    h = coefficients(backend, "h", h)
    if h.ndim != 1 or not h.size:
        raise ValueError(f"h must be 1-D with non-zero length; got shape {h.shape}")
    (up, down), axis = _rates(up, down), signal_axis(x, axis)
    if str(mode).lower() not in _MODES:
        raise ValueError(f"Unknown mode: {mode!r}; mode must be one of {', '.join(_MODES)}")
    dtype = filtering_dtype(h.dtype, x.dtype, np.dtype("f"))
    count = max(0, ((x.shape[axis] - 1) * up + h.size - 1) // down + 1)
    taps = to_device(backend, "h", rounded(h, dtype))
    rates = Resampling(up, down, 0, *_MODES[mode.lower()])
    return _resampled(backend, taps, x, axis, count, dtype, rates, _fill_value(cval, dtype))


def _least_float(given: dict[str, Any]) -> Any:
    """Integers are resampled in double precision, unless the taps are given and decide."""
    if "up" in given and given["up"] == given.get("down"):
        return bool  # which promotes nothing, since the signal is only copied
    is_averaged = given.get("padtype") in ("mean", "median")
    return np.float32 if _has_taps(given.get("window")) and not is_averaged else float


def _has_taps(window: Any) -> bool:
    return isinstance(window, list) or getattr(window, "ndim", 0) > 0


@on_arrays("x", beside=("window",), least_float=_least_float)
def resample_poly(
    x: ArrayLike,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: float | None = None,
) -> Array:
    """Resample by the ratio ``up / down`` with no delay, as ``scipy.signal.resample_poly``.

    Parameters
    ----------
    x, up, down, axis
        As for `upfirdn`.
    window : str, tuple or array_like
        The window with which to design the low-pass filter, or a list or array of its taps.
    padtype : str
        A `mode` of `upfirdn`; or "mean", "median", "minimum" or "maximum", which extend each signal
        with that value of its own.
    cval : float, optional
        The value for "constant". The default is 0.

    Returns
    -------
    array
        With ``ceil(n * up / down)`` items along `axis`, where `x` has n.

    Examples
    --------
    >>> print(rocmini.signal.resample_poly(cp.asarray([2.0, 4]), 2, 1, window=[0.25, 0.5, 0.25]))
    [2. 3. 4. 2.]
    """
    backend, x = backend_and_array(x)
    precision = x.dtype if x.dtype.kind in "fc" else np.dtype(float)
    return resample_in(precision, backend, x, up, down, axis, window, padtype, cval)


def resample_in(
    precision: np.dtype,
    backend: Executor,
    x: Array,
    up: Any,
    down: Any,
    axis: Any,
    window: Any,
    padtype: str = "constant",
    cval: Any = None,
) -> Array:
    """`resample_poly`, where a filter that it designs has this precision."""
    for name, rate in ("up", up), ("down", down):
        if rate != int(rate):
            raise ValueError(f"{name} must be an integer; got {rate!r}")
    common = math.gcd(int(up), int(down)) if min(up, down) >= 1 else 1
    up, down = _rates(int(up) // common, int(down) // common)
    if cval is not None and padtype != "constant":
        raise ValueError(f"cval has no effect when padtype is {padtype!r}")
    if up == down == 1:
        return x.copy()
    axis = signal_axis(x, axis)
    is_whole = x.dtype.kind in "biu"
    least = np.dtype(_least_float({"window": window, "padtype": padtype}) if is_whole else "f")
    if padtype not in _MODES and padtype not in _LEVELS:
        raise ValueError(
            f"padtype must be one of {', '.join([*_LEVELS, *_MODES])}; got {padtype!r}"
        )
    if _has_taps(window):
        given = coefficients(backend, "window", window)
        if given.ndim > 1 or not given.size:
            raise ValueError(f"window must be 1-D, and not empty; got shape {given.shape}")
        dtype = filtering_dtype(given.dtype, x.dtype, least)
        taps = to_device(backend, "window", rounded(given, dtype) * up)
    else:
        dtype = filtering_dtype(precision, x.dtype, least)
        taps = _low_pass(backend, 20 * max(up, down) + 1, max(up, down), window, up, dtype)
    count, middle = ceil_div(x.shape[axis] * up, down), (taps.size - 1) // 2
    if padtype in _MODES or not x.size:
        rates = Resampling(up, down, middle, *_MODES.get(padtype, ()))
        fill = _fill_value(0 if cval is None else cval, dtype)
        return _resampled(backend, taps, x, axis, count, dtype, rates, fill)
    level = _level(backend, x.swapaxes(axis, -1), padtype).astype(dtype).swapaxes(axis, -1)
    y = _resampled(backend, taps, x - level, axis, count, dtype, Resampling(up, down, middle))
    y += level
    return y


@on_arrays("x", least_float=lambda _: float)
def decimate(
    x: ArrayLike,
    q: int,
    n: int | None = None,
    ftype: Any = "iir",
    axis: int = -1,
    zero_phase: bool = True,
) -> Array:
    """Keep every `q`-th item after a low-pass filter, as ``scipy.signal.decimate``.

    Parameters
    ----------
    x : array_like
        The signals.
    q : int
        The factor by which the rate falls.
    n : int, optional
        The filter's order. The default is 8 for "iir", and ``20 * q`` for "fir".
    ftype : {"iir", "fir"} or scipy.signal.dlti
        A Chebyshev filter of type I, a Hamming window's FIR filter, or the filter itself.
    axis : int
        The axis to filter along.
    zero_phase : bool
        Whether to undo the filter's delay. An IIR filter then runs forwards and backwards.

    Returns
    -------
    array
        With ``ceil(length / q)`` items along `axis`.

    Examples
    --------
    >>> print(rocmini.signal.decimate(cp.arange(60.0), 20, ftype="fir", n=2).round(1))
    [ 0.1 20.  40. ]
    """
    backend, x = backend_and_array(x)
    q, axis = as_integer("q", q), signal_axis(x, axis)
    order = None if n is None else as_integer("n", n)
    if not 1 <= q <= _MAX_RATE:
        raise ValueError(f"q must be from 1 to 2**30; got {q}")
    dtype = x.dtype if x.dtype.char in "fdFD" else np.dtype(float)
    if not isinstance(ftype, str) and isinstance(ftype, scipy.signal.dlti):
        return _decimate_by_system(backend, x, q, ftype, axis, zero_phase, dtype)
    if ftype == "fir":
        taps = _low_pass(backend, (20 * q if order is None else order) + 1, q, "hamming", 1, dtype)
        return _decimate_by_taps(backend, x, q, taps, axis, zero_phase, dtype)
    if ftype != "iir":
        raise ValueError(f"invalid ftype {ftype!r}; it must be 'iir', 'fir' or a dlti")
    rows = kept_result(_chebyshev, 8 if order is None else order, q, key_bytes=1024)
    return _decimate_by_sections(backend, x, q, rounded(rows, dtype), axis, zero_phase, dtype)


def _decimate_by_taps(
    backend: Executor, x: Array, q: int, taps: Array, axis: int, zero_phase: bool, dtype: np.dtype
) -> Array:
    if q == 1 and zero_phase:
        return x.copy()  # as `resample_poly` does
    rates = Resampling(1, q, (taps.size - 1) // 2 if zero_phase else 0)
    return _resampled(backend, taps, x, axis, ceil_div(x.shape[axis], q), dtype, rates)


def _decimate_by_sections(
    backend: Executor, x: Array, q: int, rows: Array, axis: int, zero_phase: bool, dtype: np.dtype
) -> Array:
    if zero_phase:
        return cascade_both_ways(backend, rows, x, axis, dtype, step=q)
    return apply_filter(cascade(backend, rows), x, axis, dtype, step=q)[0]


def _decimate_by_system(
    backend: Executor, x: Array, q: int, system: Any, axis: int, zero_phase: bool, dtype: np.dtype
) -> Array:
    roots, ratio = system.to_zpk(), system.to_tf()
    b, a = np.atleast_1d(ratio.num), np.atleast_1d(ratio.den)
    if not roots.poles.size:
        dtype = filtering_dtype(b.dtype, x.dtype, np.dtype("f"))
        taps = backend.upload(rounded(b / a, dtype))
        return _decimate_by_taps(backend, x, q, taps, axis, zero_phase, dtype)
    if not np.iscomplex([*roots.poles, roots.gain]).any():
        rows = rounded(in_scipy("zpk2sos", roots.zeros, roots.poles, roots.gain), dtype)
        return _decimate_by_sections(backend, x, q, rows, axis, zero_phase, dtype)
    dtype = filtering_dtype(b.dtype, a.dtype, x.dtype)
    if not zero_phase:
        return apply_filter(transfer_function(backend, b, a, dtype), x, axis, dtype, step=q)[0]
    padding = checked_padding(x.shape[axis], "odd", None, max(b.size, a.size))
    return rational_both_ways(backend, b, a, x, axis, dtype, padding, q)


def _chebyshev(order: int, q: int) -> np.ndarray:
    return in_scipy("cheby1", order, 0.05, 0.8 / q, output="sos")


def _firwin(count: int, rate: int, window: Any, gain: int, dtype: np.dtype) -> np.ndarray:
    return (gain * in_scipy("firwin", count, 1 / rate, window=window)).astype(dtype)


def _low_pass(
    backend: Executor, count: int, rate: int, window: Any, gain: int, dtype: np.dtype
) -> Array:
    if count > _MAX_RATE:
        raise ValueError(f"the rates need a filter of {count} taps; the limit is 2**30")
    if isinstance(window, tuple):  # a key of the cache, so its arrays become tuples
        parts = [p if isinstance(p, str) else to_host("window", p).tolist() for p in window]
        window = tuple(tuple(p) if isinstance(p, list) else p for p in parts)
    return kept_table(backend, _firwin, count, rate, window, gain, tap_dtype(np.dtype("d"), dtype))


def _fill_value(cval: Any, dtype: np.dtype) -> complex:
    is_complex = dtype.kind == "c" and isinstance(cval, complex | np.complex64)
    return complex(cval) if is_complex else as_real("cval", cval)


def _rates(up: Any, down: Any) -> tuple[int, int]:
    if min(up := int(up), down := int(down)) < 1 or max(up, down) > _MAX_RATE:
        raise ValueError(f"Both up and down must be >= 1, and at most 2**30; got {up} and {down}")
    return up, down


def _resampled(
    backend: Executor,
    taps: Array,
    x: Array,
    axis: int,
    count: int,
    dtype: np.dtype,
    rates: Resampling,
    fill: complex = 0,
) -> Array:
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    check_size("the result", shape)
    if count * rates.down > _MAX_TIME:
        raise ValueError("x would have over 2**62 items after upsampling by up, which is the limit")
    y = backend.empty(shape, dtype)
    resample(backend, for_kernels(x).swapaxes(axis, -1), taps, y.swapaxes(axis, -1), rates, fill)
    return y


def _level(backend: Executor, x: Array, kind: str) -> Array:
    """Each signal's mean, median or extreme, along the last axis, which stays with length 1."""
    *batch, length = x.shape
    if x.dtype.kind == "c" and kind != "mean":  # NumPy orders complex numbers; the kernels do not
        pick = {"median": np.median, "minimum": np.min, "maximum": np.max}[kind]
        return backend.upload(pick(backend.download(x), -1, keepdims=True))  # type: ignore[operator]
    values = x.astype(x.dtype if x.dtype.char in "fdFD" else wide_dtype(x.dtype), "C", copy=False)
    if kind == "median":
        return median_row(backend, values[..., None])
    edges = backend.xp.arange(0, x.size + 1, length)
    operation = np.add if kind == "mean" else getattr(np, kind)
    found = segmented_reduce(backend, values.ravel(), edges, operation, longest=length)
    return (found / length if kind == "mean" else found).reshape(*batch, 1)
