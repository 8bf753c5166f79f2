"""Transform, multiply and transform back, with the middle of that in one kernel."""

import functools
from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from rocmini.runtime.arrays import check_numbers, check_size, readable
from rocmini.runtime.dispatch import beside, locate
from rocmini.runtime.executor import Array, ArrayLike, Executor, Place
from rocmini.runtime.integers import Integers, ceil_div

from ._execution.cache import SHARED
from ._execution.running import check_limits, execute
from ._planning.factoring import padded_length
from ._problem import variants
from ._problem.broadcasting import (
    Factors,
    beside_output,
    beside_pre,
    check_real_side,
    checked_factors,
)
from ._problem.request import Kind, Request, along_axes, axes_and_lengths, floating_dtype, integers

_ROW_ALIGNMENT = 8  # items; columns are slow to store unless rows start on a sector


def spectral_filter(
    x: ArrayLike,
    h: ArrayLike,
    axes: Integers | None = None,
    *,
    pre: ArrayLike | None = None,
    out: Array | None = None,
    post: ArrayLike | None = None,
    s: Integers | None = None,
    centered: bool = False,
) -> Array:
    """``post * ifftn(fftn(pre * x, s, axes) * h, s, axes)``, with its middle in one kernel.

    Parameters
    ----------
    x : array_like
        It alone sets the precision. If it is real the transforms are `rfftn` and `irfftn`, and its
        shape is restored.
    h : number or array_like
        The filter, which broadcasts against the spectrum: for real x, the half spectrum.
    axes : int or sequence of int, optional
        The axes to transform. The default is all.
    s : int or sequence of int, optional
        The lengths along `axes`, to which x is padded or cropped. The result has them too.
    pre, post : number or array_like, optional
        Factors on x and on the result. For real x they must be real.
    centered : bool
        For complex x: both transforms are centred, so h has its zero frequency in the middle.
    out : array, optional
        Receives the result. It must not overlap an input.

    Returns
    -------
    array
        Of x's floating dtype, where x is. It is `out`, or new.

    Notes
    -----
    Waits for the GPU only as `fft` does.

    Examples
    --------
    >>> only_the_mean = cp.asarray([1.0, 0.0, 0.0])
    >>> print(fft.spectral_filter(cp.arange(4.0), only_the_mean))
    [1.5 1.5 1.5 1.5]
    """
    place, array = locate("x", x, may_wait=True)
    if h is None:
        raise TypeError("h must be an array or a number; got None")
    factors = checked_factors(place, pre=pre, h=h, post=post)
    array = beside_pre(place, array, factors)
    kind = Kind("fftn" if array.dtype.kind == "c" else "rfftn")
    s, axes = integers("s", s), integers("axes", axes)
    request = along_axes(kind, array.shape, array.dtype, s, axes, None)
    check_real_side(variants.filtered(request), factors)
    request, array = beside_output(place, request, array, "h", factors)
    request, array = beside_output(place, request, array, "post", factors, is_filter=True)
    if centered:
        request, array = _cropped_about_the_centre(place, request, array, factors)
        request = variants.centered(request)
    return execute(place, variants.filtered(request), array, out, SHARED, factors=factors)


def _cropped_about_the_centre(
    place: Place, request: Request, x: Array, factors: Factors
) -> tuple[Request, Array]:
    """x and `pre` as views, so that no axis is longer than the spectrum's on the way there."""
    starts = {a: (x.shape[a] // 2 - line.n // 2, line.n) for a, line in request.lines}
    crops = {a: slice(start, start + n) for a, (start, n) in starts.items() if n < x.shape[a]}
    if not crops:
        return request, x
    window = tuple(crops.get(axis, slice(None)) for axis in range(x.ndim))
    if "pre" in factors:
        factors["pre"] = place.xp.broadcast_to(factors["pre"], x.shape)[window]
    x = x[window]
    return along_axes(request.kind, x.shape, x.dtype, request.lengths, request.axes, None), x


class _Window(NamedTuple):
    """The part of the full convolution along one axis that a mode keeps."""

    start: int
    kept: int
    period: int  # the shortest circular convolution whose wrapped ends miss that part


def fftconvolve(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Integers | None = None
) -> Array:
    """The linear convolution of two arrays, as ``scipy.signal.fftconvolve``.

    Parameters
    ----------
    in1, in2 : array_like
        With equally many axes, and both on the GPU or both on the host.
    mode : {"full", "same", "valid"}
        The whole result, its middle in the shape of `in1`, or the part that needs no padding.
    axes : int or sequence of int, optional
        The axes to convolve along. The default is all; the others broadcast.

    Returns
    -------
    array
        A new one, where the inputs are.

    Notes
    -----
    Waits for the GPU only as `fft` does.

    Examples
    --------
    >>> print(fft.fftconvolve(cp.asarray([1.0, 2.0, 3.0]), cp.ones(2)).round(6))
    [1. 3. 5. 3.]
    """
    place, first = locate("in1", in1)
    return _fftconvolve(place, first, beside(place, "in1", "in2", in2), mode, axes)


def _fftconvolve(place: Place, in1: Array, in2: Array, mode: str, axes: Any) -> Array:
    check_numbers("in1", in1)
    check_numbers("in2", in2)
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"acceptable mode flags are 'valid', 'same', or 'full'; got mode={mode!r}")
    if in1.ndim != in2.ndim:
        raise ValueError(
            f"in1 and in2 should have the same dimensionality; got {in1.shape} and {in2.shape}"
        )
    with place.capturable(in1, in2):
        if in1.size == 0 or in2.size == 0:
            return place.empty(0, _convolution_dtype(in1, in2))
        windows = _windows(in1.shape, in2.shape, mode, integers("axes", axes) if in1.ndim else None)
        if mode == "same":  # also crops the axes along which in1 is only broadcast
            middles = [slice((m - 1) // 2, (m + 1) // 2) for m in in2.shape]
            in2 = in2[(*(s if n == 1 else slice(None) for s, n in zip(middles, in1.shape)), ...)]
        shape = _batched(in1.shape, in2.shape, ())
        check_size(
            "the result", [windows[a].kept if a in windows else n for a, n in enumerate(shape)]
        )
        if not windows:
            return readable(place, in1) * readable(place, in2)
        if isinstance(place, Executor):
            larger, smaller = (in1, in2) if in1.size >= in2.size else (in2, in1)
            return _convolve(place, larger, smaller, windows)
        return _convolve_on_host(in1, in2, mode, tuple(windows))


@functools.lru_cache(1024)
def _windows(
    first: tuple[int, ...], second: tuple[int, ...], mode: str, axes: tuple[int, ...] | None
) -> dict[int, _Window]:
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
    windows = {}
    for axis in sorted(lengths.keys() & axes):
        n, m = lengths[axis]
        full = n + m - 1
        count = {"full": full, "same": n, "valid": abs(n - m) + 1}[mode]
        start = (full - count) // 2
        windows[axis] = _Window(start, count, max(full - start, n, m))
    return windows


def _convolution_dtype(in1: Array, in2: Array) -> np.dtype:
    return np.promote_types(floating_dtype(in1.dtype), floating_dtype(in2.dtype))


def _convolve(place: Place, signal: Array, kernel: Array, windows: dict[int, _Window]) -> Array:
    """The kernel is read rotated, so that the part to keep comes first and a crop is enough."""
    dtype = _convolution_dtype(signal, kernel)
    kind, axes = Kind("fftn" if dtype.kind == "c" else "rfftn"), tuple(windows)
    starts, counts, periods = zip(*windows.values())
    lengths = tuple(map(padded_length, periods))
    if signal.shape != (batch := _batched(signal.shape, kernel.shape, axes)):
        signal = place.xp.broadcast_to(signal, batch)

    def forward(x: Array) -> Any:
        precision = dtype.char.upper() if x.dtype.kind == "c" else dtype.char.lower()
        request = along_axes(kind, x.shape, np.dtype(precision), lengths, axes, None)
        check_limits(request)
        return request

    request, transform = (
        variants.filtered(forward(signal), counts),
        variants.rotated(forward(kernel), starts),
    )
    *rows, width = transform.out_shape
    pitch = ceil_div(width, _ROW_ALIGNMENT) * _ROW_ALIGNMENT if width >= 256 else width
    h = place.empty((*rows, pitch), transform.out_dtype)[..., :width]
    execute(place, transform, kernel, h, SHARED)
    return execute(place, request, signal, None, SHARED, factors={"h": h})


def _batched(shape: tuple[int, ...], other: tuple[int, ...], axes: tuple[int, ...]) -> Any:
    return tuple(n if a in axes else max(n, m) for a, (n, m) in enumerate(zip(shape, other)))


def _convolve_on_host(in1: Array, in2: Array, mode: str, axes: tuple[int, ...]) -> Array:
    from scipy import signal  # slow to import

    with scipy.fft.set_backend("scipy", only=True):  # rocmini may itself be the backend
        return signal.fftconvolve(in1, in2, mode, axes)
