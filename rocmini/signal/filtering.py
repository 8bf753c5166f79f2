"""IIR and FIR filters along one axis."""

from typing import Any

import numpy as np

from rocmini.runtime.arrays import to_device
from rocmini.runtime.executor import Array, ArrayLike, Executor
from rocmini.runtime.integers import ceil_div

from ._calling import backend_and_array, on_arrays, signal_axis
from ._coefficients import filtering_dtype, for_kernels, normalized, polynomial, rounded, sections
from ._filters.linear_filters import Filter, cascade, fir, rational
from ._filters.passes import filter_and_thin


@on_arrays("x", beside=("b", "a", "zi"))
def lfilter(
    b: ArrayLike, a: ArrayLike, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None
) -> Any:
    """Filter along one axis with a rational transfer function, as ``scipy.signal.lfilter``.

    Parameters
    ----------
    b, a : array_like
        The coefficients of the numerator and the denominator, on the host or on the GPU.
    x : array_like
        The signals.
    axis : int
        The axis to filter along.
    zi : array_like, optional
        The first state, with ``max(len(a), len(b)) - 1`` items along `axis`. The default is rest.

    Returns
    -------
    y : array
        The filtered signals, of the arguments' common dtype.
    zf : array
        The last state, if `zi` is given. It is the `zi` for the signals' next block.

    Notes
    -----
    It synchronizes if `a` has several items and the coefficients are on the GPU. If `a` has more
    than 33, or 17 for a complex result, the filter runs on the host.

    Examples
    --------
    >>> print(rocmini.signal.lfilter([1], [1, -0.5], cp.asarray([8.0, 0, 0, 1])))
    [8. 4. 2. 2.]
    """
    backend, x = backend_and_array(x)
    b, a = polynomial(backend, "b", b), polynomial(backend, "a", a)
    axis = signal_axis(x, axis)
    if zi is None:
        dtype = filtering_dtype(b.dtype, a.dtype, x.dtype)
        return apply_filter(transfer_function(backend, b, a, dtype), x, axis, dtype)[0]
    zi, shape = to_device(backend, "zi", zi), [*x.shape]
    shape[axis] = max(b.size, a.size) - 1
    fits = [n == m or (n == 1 and i != axis) for i, (n, m) in enumerate(zip(zi.shape, shape))]
    if zi.ndim != x.ndim or not all(fits):
        raise ValueError(f"Unexpected shape for zi: expected {tuple(shape)}, found {zi.shape}")
    dtype = filtering_dtype(b.dtype, a.dtype, x.dtype, zi.dtype)
    first = backend.xp.broadcast_to(zi.astype(dtype, copy=False), shape).swapaxes(axis, -1)
    y, last = apply_filter(transfer_function(backend, b, a, dtype), x, axis, dtype, first)
    return y, last.swapaxes(axis, -1)


@on_arrays("x", beside=("sos", "zi"))
def sosfilt(sos: ArrayLike, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None) -> Any:
    """Filter along one axis with second-order sections, as ``scipy.signal.sosfilt``.

    Parameters
    ----------
    sos : array_like
        A row ``[b0, b1, b2, 1, a1, a2]`` for each section, on the host or on the GPU.
    x : array_like
        The signals.
    axis : int
        The axis to filter along.
    zi : array_like, optional
        The first state. Its first axis counts the sections, and the others are those of `x`, with
        two items along `axis`. The default is rest.

    Returns
    -------
    y : array
        The filtered signals, of the arguments' common dtype.
    zf : array
        The last state, if `zi` is given. It is the `zi` for the signals' next block.

    Notes
    -----
    It synchronizes if `sos` is on the GPU.

    Examples
    --------
    >>> print(rocmini.signal.sosfilt([[1, 1, 0, 1, -0.5, 0]], cp.asarray([8.0, 0, 0, 0])))
    [ 8. 12.  6.  3.]
    """
    backend, x = backend_and_array(x)
    axis, rows = signal_axis(x, axis), sections(sos)
    if zi is None:
        dtype = filtering_dtype(rows.dtype, x.dtype)
        return apply_filter(cascade(backend, rounded(rows, dtype)), x, axis, dtype)[0]
    zi, shape = to_device(backend, "zi", zi), [len(rows), *x.shape]
    shape[axis + 1] = 2
    if zi.shape != tuple(shape):
        raise ValueError(
            f"Invalid zi shape. With axis={axis}, x of shape {x.shape} and {len(rows)} sections, "
            f"zi must have shape {tuple(shape)}, got {zi.shape}"
        )
    dtype = filtering_dtype(rows.dtype, x.dtype, zi.dtype)
    first = sections_last(zi, axis).astype(dtype, "C", copy=False)
    filter, flat = cascade(backend, rounded(rows, dtype)), (*first.shape[:-2], 2 * len(rows))
    y, last = apply_filter(filter, x, axis, dtype, first.reshape(flat))
    return y, sections_first(last.reshape(first.shape), axis)


def sections_last(zi: Array, axis: int) -> Array:
    """A view of the state of `sosfilt` with the axes (signals..., section, item)."""
    return zi.swapaxes(axis + 1, -1).transpose(*range(1, zi.ndim - 1), 0, -1)


def sections_first(state: Array, axis: int) -> Array:
    return state.transpose(-2, *range(state.ndim - 2), -1).swapaxes(axis + 1, -1)


def transfer_function(backend: Executor, b: Array, a: Array, dtype: np.dtype) -> Filter:
    if a.size > 1 or isinstance(b, np.ndarray):
        return rational(backend, *normalized(b, a, dtype), dtype)
    return fir(backend, rounded(b, dtype) / rounded(a, dtype)[0])  # on the GPU, with no wait


def apply_filter(
    filter: Filter, x: Array, axis: int, dtype: np.dtype, first: Array | None = None, step: int = 1
) -> tuple[Array, Array]:
    """Every `step`-th output, in C order, and the last state if there is a first."""
    y, signals, out = result_along(filter, x, axis, dtype, step)
    if step > 1:
        filter_and_thin(filter, signals, out, step)
        return y, None
    return y, filter.run(signals, out, first, first is not None)


def result_along(
    filter: Filter, x: Array, axis: int, dtype: np.dtype, step: int
) -> tuple[Array, Array, Array]:
    """A new result; and views of `x` and of it that have `axis` last."""
    shape = *x.shape[:axis], ceil_div(x.shape[axis], step), *x.shape[axis + 1 :]
    y = filter.backend.empty(shape, dtype)
    return y, for_kernels(x).swapaxes(axis, -1), y.swapaxes(axis, -1)
