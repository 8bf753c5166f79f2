"""The chirp z-transform, as Bluestein's convolution between two chirps."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from rocmini import fft
from rocmini.fft._execution.cache import SHARED
from rocmini.fft._execution.launching import kept_table
from rocmini.fft._execution.running import check_limits, execute
from rocmini.fft._planning.factoring import padded_length
from rocmini.fft._problem import variants
from rocmini.fft._problem.request import Kind, along_axes
from rocmini.runtime.executor import Array, ArrayLike, Executor
from rocmini.runtime.integers import as_real

from ._calling import along, axis_of, on_arrays, placed
from ._engines.vectors import on_host


class _Spiral(NamedTuple):
    """The points `a * w**-k` for k below m, by logarithms. With no `log_w`, one whole turn."""

    n: int
    m: int
    log_w: complex | None
    log_a: complex


@on_arrays("x")
def czt(
    x: ArrayLike,
    m: int | None = None,
    w: complex | None = None,
    a: complex = 1 + 0j,
    *,
    axis: int = -1,
) -> Array:
    """The z-transform at the points ``a * w**-k`` of a spiral, as ``scipy.signal.czt``.

    Parameters
    ----------
    x : array_like
        The signals.
    m : int, optional
        The number of points. The default is the length of x.
    w, a : complex, optional
        The ratio between the points, and the first. By default they go once round the unit circle.
    axis : int
        The axis of time.

    Returns
    -------
    array
        complex128, with m items along `axis`.

    Notes
    -----
    Waits for the GPU at a spiral's first use.

    Examples
    --------
    >>> print(rocmini.signal.czt(cp.asarray([1.0, 1.0]), m=2, w=0.5).real.round(6))
    [2.  1.5]
    """
    place, signal = placed(x)
    n, m = _sizes(signal.shape[axis := axis_of(signal, axis)], m)
    spiral = _Spiral(n, m, None if w is None else _logarithm("w", w), _logarithm("a", a))
    return _along_spiral(place, signal, spiral, axis)


@on_arrays("x")
def zoom_fft(
    x: ArrayLike,
    fn: Any,
    m: int | None = None,
    *,
    fs: float = 2,
    endpoint: bool = False,
    axis: int = -1,
) -> Array:
    """The Fourier transform over a band of frequencies, as ``scipy.signal.zoom_fft``.

    Parameters
    ----------
    x : array_like
        The signals.
    fn : float or pair of float
        The band. One number is its end, and it then starts at 0.
    m : int, optional
        The number of frequencies. The default is the length of x.
    fs : float
        The sampling rate.
    endpoint : bool
        Whether the band's end is the last of the frequencies.
    axis : int
        The axis of time.

    Returns
    -------
    array
        complex128, with m items along `axis`.

    Notes
    -----
    Waits for the GPU at a band's first use.

    Examples
    --------
    >>> print(abs(rocmini.signal.zoom_fft(cp.ones(4), [0, 1], m=2)).round(6))
    [4. 0.]
    """
    place, signal = placed(x)
    n, m = _sizes(signal.shape[axis := axis_of(signal, axis)], m)
    band, fs = [as_real("fn", f) for f in on_host("fn", fn).ravel()], as_real("fs", fs)
    if len(band) not in (1, 2):
        raise ValueError(f"fn must be a scalar or 2-length sequence; got {len(band)} items")
    if fs == 0:
        raise ValueError("fs must not be 0")
    first, last = [0.0, *band][-2:]
    step = (last - first) / max(1, m - bool(endpoint))
    spiral = _Spiral(n, m, -2j * np.pi * step / fs, 2j * np.pi * first / fs)
    return _along_spiral(place, signal, spiral, axis)


def _sizes(n: int, m: Any) -> tuple[int, int]:
    if n < 1:
        raise ValueError(f"Invalid number of CZT data points ({n}) specified: x is empty")
    if m is not None and not (isinstance(m, numbers.Integral) and int(m) >= 1):
        raise ValueError(
            f"Invalid number of CZT output points ({m}) specified. "
            "m must be positive and integer type."
        )
    return n, n if m is None else int(m)


def _logarithm(name: str, value: Any) -> complex:
    number = on_host(name, value)
    if number.size != 1 or number.dtype.kind not in "iufc" or number == 0:
        raise ValueError(f"{name} must be a number other than 0; got {value!r}")
    return complex(np.log(complex(number.item())))


def _along_spiral(place: Executor, x: Array, spiral: _Spiral, axis: int) -> Array:
    length, dtype = padded_length(spiral.n + spiral.m - 1), np.promote_types(x.dtype, np.float64)
    request = along_axes(Kind("fftn"), x.shape, dtype, (length,), (axis,), None)
    check_limits(request)
    tables = {
        "pre": kept_table(place, _before, spiral),
        "h": kept_table(place, _spectrum, spiral, length, on_device=True),
        "post": kept_table(place, _chirp, spiral, spiral.m),
    }
    factors = {name: along(table, axis, x.ndim) for name, table in tables.items()}
    return execute(place, variants.filtered(request, (spiral.m,)), x, None, SHARED, factors=factors)


def _chirp(spiral: _Spiral, count: int) -> np.ndarray:
    squares = np.arange(count) ** 2
    if spiral.log_w is None:  # whole turns are taken out exactly
        return np.exp(-1j * np.pi * (squares % (2 * spiral.m)) / spiral.m)
    return np.exp(spiral.log_w * (squares / 2))


def _before(spiral: _Spiral) -> np.ndarray:
    return np.exp(-spiral.log_a * np.arange(spiral.n)) * _chirp(spiral, spiral.n)


def _spectrum(place: Executor, spiral: _Spiral, length: int) -> Array:
    """The negative lags wrap round, so that the outputs to keep come first."""
    n, m, taps = spiral.n, spiral.m, np.zeros(length, complex)
    inverse = 1 / _chirp(spiral, max(n, m))
    taps[:m], taps[length - n + 1 :] = inverse[:m], inverse[n - 1 : 0 : -1]
    return fft.fft(place.upload(taps))
