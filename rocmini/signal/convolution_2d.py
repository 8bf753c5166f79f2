"""Direct convolution and correlation of two images, with a choice of boundary."""

from typing import Any

import numpy as np

from rocmini.fft.convolution import check_pair, in_scipy
from rocmini.runtime.arrays import check_size, to_host
from rocmini.runtime.executor import Array, ArrayLike, Executor

from ._calling import backend_and_array, on_arrays
from ._engines import direct
from ._engines.tiles import Edge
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
    backend, dtype = backend_and_array(in1)[0], np.promote_types(in1.dtype, in2.dtype)
    if not in1.ndim == in2.ndim == 2:
        raise ValueError(f"{name} inputs must both be 2-D arrays; got {in1.shape} and {in2.shape}")
    check_pair(in1, in2, mode)
    check_nested(in1, in2, mode)
    if boundary not in _BOUNDARIES:
        raise ValueError(
            "Acceptable boundary flags are 'fill', 'circular' (or 'wrap'), and 'symmetric' "
            f"(or 'symm'); got boundary={boundary!r}"
        )
    if dtype.char in "?e":
        raise ValueError(f"{name} not available for this type: in1 and in2 give {dtype}")
    edge = _BOUNDARIES[boundary]
    fill = _fill_value(value, dtype) if edge == Edge.CONSTANT else 0
    check_size("the result", shape := tuple(max(0, n) for n in output_shape(in1, in2, mode)))
    if not in1.size or not in2.size:
        return backend.xp.full(shape, fill * in2.sum() if fill else 0, dtype)

    # Where the middle lies between two items, SciPy's correlation takes the later one.
    is_later = name == "correlate2d"
    starts = [(n + m - 1 - kept + is_later) // 2 for n, m, kept in zip(in1.shape, in2.shape, shape)]
    if is_later:
        in2 = in2[::-1, ::-1].conj() if in2.dtype.kind == "c" else in2[::-1, ::-1]
    if mode == "valid" or (edge == Edge.CONSTANT and fill == 0):
        edge, (in2, in1) = Edge.ABSENT, sorted((in2, in1), key=lambda x: x.size)
    if isinstance(backend, Executor):
        in1, in2 = (x.astype(dtype) if x.dtype.char == "e" else x for x in (in1, in2))
        direct.convolve(backend, in1, in2, out := backend.empty(shape, dtype), starts, edge, fill)
        return out
    if edge == Edge.ABSENT and not np.isfinite(in2).all():
        full = convolve_non_finite(backend, in1.astype(dtype), in2.astype(dtype), "direct")
    elif mode == "valid":
        return in_scipy("convolve2d", in1, in2, mode)
    else:
        full = in_scipy("convolve2d", in1, in2, "full", boundary, np.array(fill, dtype))
    return np.ascontiguousarray(full[tuple(slice(i, i + n) for i, n in zip(starts, shape))])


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
