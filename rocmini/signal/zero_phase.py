"""Filters that run forwards and backwards, and so delay nothing."""

from typing import Any

import numpy as np

from rocmini.fft.convolution import in_scipy
from rocmini.runtime.arrays import to_host
from rocmini.runtime.executor import Array, ArrayLike, Executor
from rocmini.runtime.integers import as_integer

from ._calling import backend_and_array, on_arrays, signal_axis
from ._coefficients import filtering_dtype, normalized, polynomial, rounded, sections
from ._filters.linear_filters import Filter, as_row, cascade, rational
from ._filters.passes import Padding, filter_both_ways
from ._filters.state_space import Sections
from .filtering import result_along


@on_arrays("x", beside=("b", "a"), least_float=lambda _: np.float32)
def filtfilt(
    b: ArrayLike,
    a: ArrayLike,
    x: ArrayLike,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
    method: str = "pad",
    irlen: int | None = None,
) -> Array:
    """Apply `lfilter` forwards and then backwards, as ``scipy.signal.filtfilt``.

    Parameters
    ----------
    b, a, x, axis
        As for `lfilter`.
    padtype : {"odd", "even", "constant", None}
        How each signal is extended past its ends.
    padlen : int, optional
        By how many items. The default is ``3 * max(len(a), len(b))``.
    method : {"pad", "gust"}
        "gust" finds the first states by Gustafsson's least squares instead. It runs on the host.
    irlen : int, optional
        For "gust", the length after which the impulse response is ignored.

    Returns
    -------
    array
        The filtered signals, in the shape of `x`.

    Notes
    -----
    It synchronizes if the coefficients are on the GPU.

    Examples
    --------
    >>> print(rocmini.signal.filtfilt([0.5, 0.5], 1, cp.asarray([0, 0, 4.0, 0, 0]), padlen=1))
    [0. 1. 2. 1. 0.]
    """
    backend, x = backend_and_array(x)
    if method not in ("pad", "gust"):
        raise ValueError(f"method must be 'pad' or 'gust'; got {method!r}")
    b, a = (to_host(name, polynomial(backend, name, p)) for name, p in (("b", b), ("a", a)))
    axis = signal_axis(x, axis)
    if method == "gust":
        y = in_scipy("filtfilt", b, a, backend.download(x), axis, method=method, irlen=irlen)
        return backend.upload(np.ascontiguousarray(y))
    padding = checked_padding(x.shape[axis], padtype, padlen, max(b.size, a.size))
    dtype = filtering_dtype(_inexact(np.result_type(b, a)), x.dtype)
    return rational_both_ways(backend, b, a, x, axis, dtype, padding)


@on_arrays("x", beside=("sos",), least_float=lambda _: np.float32)
def sosfiltfilt(
    sos: ArrayLike,
    x: ArrayLike,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
) -> Array:
    """Apply `sosfilt` forwards and then backwards, as ``scipy.signal.sosfiltfilt``.

    Parameters
    ----------
    sos, x, axis
        As for `sosfilt`.
    padtype, padlen
        As for `filtfilt`. The default `padlen` is three times the filter's order plus one.

    Returns
    -------
    array
        The filtered signals, in the shape of `x`.

    Notes
    -----
    It synchronizes if `sos` is on the GPU.

    Examples
    --------
    >>> sos = [[0.5, 0.5, 0, 1, 0, 0]]
    >>> print(rocmini.signal.sosfiltfilt(sos, cp.asarray([0, 0, 4.0, 0, 0]), padlen=1))
    [0. 1. 2. 1. 0.]
    """
    backend, x = backend_and_array(x)
    rows, axis = sections(sos), signal_axis(x, axis)
    dtype = filtering_dtype(_inexact(rows.dtype), x.dtype)
    return cascade_both_ways(backend, rounded(rows, dtype), x, axis, dtype, padtype, padlen)


def _inexact(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.kind in "fc" else np.dtype(float)


def checked_padding(length: int, padtype: Any, padlen: Any, taps: int) -> Padding:
    if padtype not in ("even", "odd", "constant", None):
        raise ValueError(f"padtype must be 'even', 'odd', 'constant', or None; got {padtype!r}")
    wanted = 0 if padtype is None else 3 * taps if padlen is None else as_integer("padlen", padlen)
    if length <= max(wanted, 0):
        raise ValueError(
            f"The length of the input vector x must be greater than padlen, which is {wanted}; "
            f"it is {length}"
        )
    return Padding(padtype, max(wanted, 0))


def rational_both_ways(
    backend: Executor,
    b: Array,
    a: Array,
    x: Array,
    axis: int,
    dtype: np.dtype,
    padding: Padding,
    step: int = 1,
) -> Array:
    b, a = normalized(b, a, dtype)
    return _both_ways(rational(backend, b, a, dtype), as_row(b, a), x, axis, dtype, padding, step)


def cascade_both_ways(
    backend: Executor,
    rows: np.ndarray,
    x: Array,
    axis: int,
    dtype: np.dtype,
    padtype: Any = "odd",
    padlen: Any = None,
    step: int = 1,
) -> Array:
    first_order = min(np.count_nonzero(rows[:, column] == 0) for column in (2, 5))
    padding = checked_padding(x.shape[axis], padtype, padlen, int(2 * len(rows) + 1 - first_order))
    return _both_ways(cascade(backend, rows), rows, x, axis, dtype, padding, step)


def _both_ways(
    filter: Filter,
    rows: np.ndarray,
    x: Array,
    axis: int,
    dtype: np.dtype,
    padding: Padding,
    step: int,
) -> Array:
    y, signals, out = result_along(filter, x, axis, dtype, step)
    filter_both_ways(filter, Sections.of(rows), signals, out, padding, step)
    return y
