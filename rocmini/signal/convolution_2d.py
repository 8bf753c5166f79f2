"""Direct convolution and correlation of two images, with a choice of boundary."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.fft.convolution import check_pair, in_scipy
from rocmini.runtime.arrays import check_size, to_host
from rocmini.runtime.executor import Array, ArrayLike, Executor

from ._calling import backend_and_array, on_arrays
from ._filters import direct
from ._filters.tiles import Edge, View
from .convolution import check_nested, convolve_non_finite, output_shape

_BOUNDARIES = {
    **dict.fromkeys(("fill", "pad"), Edge.CONSTANT),
    **dict.fromkeys(("wrap", "circular"), Edge.WRAP),
    **dict.fromkeys(("symm", "symmetric"), Edge.REFLECT),
}


@on_arrays("in1", "in2", host="body")
def convolve2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Array:
    """The convolution of two images by direct summation, as ``scipy.signal.convolve2d``.

    Parameters
    ----------
    in1, in2 : array_like
        With two axes each.
    mode : {"full", "same", "valid"}
        The whole result, its middle in the shape of `in1`, or the part that needs no boundary.
    boundary : {"fill", "wrap", "symm"}
        Past its edges, `in1` is constant, periodic or mirrored.
    fillvalue : scalar
        The constant for "fill".

    Returns
    -------
    array
        Of the inputs' common dtype. Integers wrap round.

    Examples
    --------
    >>> x = cp.asarray([[1, 2], [3, 4]])
    >>> print(rocmini.signal.convolve2d(x, cp.ones((1, 2), int), "same", "wrap"))
    [[3 3]
     [7 7]]
    """
    return _convolve2d("convolve2d", in1, in2, mode, boundary, fillvalue)


@on_arrays("in1", "in2", host="body")
def correlate2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Array:
    """The cross-correlation of two images, as ``scipy.signal.correlate2d``.

    Parameters
    ----------
    in1, in2, mode, boundary, fillvalue
        As for `convolve2d`, with `in2` reversed and conjugated.

    Returns
    -------
    array
        Of the inputs' common dtype.

    Examples
    --------
    >>> print(rocmini.signal.correlate2d(cp.asarray([[1, 2, 3]]), cp.asarray([[1, 10]]), "valid"))
    [[21 32]]
    """
    return _convolve2d("correlate2d", in1, in2, mode, boundary, fillvalue)


def _convolve2d(name: str, in1: Array, in2: Array, mode: str, boundary: str, value: Any) -> Array:
    backend = backend_and_array(in1)[0]
    if isinstance(backend, Executor) and in1.size and in2.size:
        dtype = np.promote_types(in1.dtype, in2.dtype)
        in1, in2 = (x.astype(dtype) if x.dtype.char == "e" else x for x in (in1, in2))
        return prepare_2d(backend, name, in1, in2, mode, boundary, value)(in1, in2)
    dtype, shape, starts, edge, fill = _problem(name, in1, in2, mode, boundary, value)
    if not in1.size or not in2.size:
        return backend.xp.full(shape, fill * in2.sum() if fill else 0, dtype)
    in2 = in2[::-1, ::-1].conj() if name == "correlate2d" else in2
    if edge == Edge.ABSENT:
        in2, in1 = sorted((in2, in1), key=lambda x: x.size)
    if edge == Edge.ABSENT and not np.isfinite(in2).all():
        full = convolve_non_finite(backend, in1.astype(dtype), in2.astype(dtype), "direct")
    elif mode == "valid":
        return in_scipy("convolve2d", in1, in2, mode)
    else:
        full = in_scipy("convolve2d", in1, in2, "full", boundary, np.array(fill, dtype))
    return np.ascontiguousarray(full[tuple(slice(i, i + n) for i, n in zip(starts, shape))])


def prepare_2d(
    backend: Executor, name: str, in1: Array, in2: Array, mode: str, boundary: str, value: Any
) -> Callable[[Array, Array], Array]:
    """The function of this name, for any arrays like these two. Neither may be empty."""
    dtype, shape, starts, edge, fill = _problem(name, in1, in2, mode, boundary, value)
    out, first, second = View.dense(shape, dtype), View.of(in1), View.of(in2)
    correlates = name == "correlate2d"
    if edge != Edge.ABSENT or in2.size <= in1.size:
        flags = {"reverses": not correlates, "conjugates": correlates}
        run = direct.convolution(backend, first, second, out, starts, edge, fill, **flags)
        return lambda x, h: run(x, backend.empty(shape, dtype), h)

    def with_the_smaller_as_taps(h: Array, x: Array) -> Array:
        x, y = x[::-1, ::-1] if correlates else x, backend.empty(shape, dtype)
        conjugates = correlates and x.dtype.kind == "c"  # h and y, in place of a copy of x
        direct.convolve(backend, x, h, y, starts, conjugates=conjugates)
        return backend.xp.conjugate(y, out=y) if conjugates else y

    return with_the_smaller_as_taps


def _problem(
    name: str, in1: Array, in2: Array, mode: str, boundary: str, value: Any
) -> tuple[np.dtype, tuple[int, ...], list[int], Edge, Any]:
    """The result's dtype and shape, its start in the full convolution, the edge and its value."""
    if not in1.ndim == in2.ndim == 2:
        raise ValueError(f"{name} inputs must both be 2-D arrays; got {in1.shape} and {in2.shape}")
    check_pair(in1, in2, mode)
    check_nested(in1, in2, mode)
    if boundary not in _BOUNDARIES:
        raise ValueError(
            "Acceptable boundary flags are 'fill', 'circular' (or 'wrap'), and 'symmetric' "
            f"(or 'symm'); got boundary={boundary!r}"
        )
    if (dtype := np.promote_types(in1.dtype, in2.dtype)).char in "?e":
        raise ValueError(f"{name} not available for this type: in1 and in2 give {dtype}")
    edge = _BOUNDARIES[boundary]
    fill = _fill_value(value, dtype) if edge == Edge.CONSTANT else 0
    check_size("the result", shape := tuple(max(0, n) for n in output_shape(in1, in2, mode)))
    # Where the middle lies between two items, SciPy's correlation takes the later one.
    is_later = name == "correlate2d"
    starts = [(n + m - 1 - kept + is_later) // 2 for n, m, kept in zip(in1.shape, in2.shape, shape)]
    is_absent = mode == "valid" or (edge == Edge.CONSTANT and fill == 0)
    return dtype, shape, starts, Edge.ABSENT if is_absent else edge, fill


def _fill_value(value: Any, dtype: np.dtype) -> Any:
    given = to_host("fillvalue", value)
    if given.size != 1:
        raise ValueError(
            f"`fillvalue` must be scalar or an array with one element; got shape {given.shape}"
            if given.size
            else "`fillvalue` cannot be an empty array"
        )
    try:
        return np.array(given.item(), dtype).item()
    except (TypeError, ValueError, OverflowError):
        message = f"could not cast `fillvalue` directly to the output type, {dtype}; got {value!r}"
        raise ValueError(message) from None
