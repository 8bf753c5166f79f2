"""The public transposes: argument checks, then the host path or a planned kernel."""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from rocmini.runtime.arrays import checked_out, is_aligned, item_strides, readable
from rocmini.runtime.dispatch import locate
from rocmini.runtime.executor import Array, Executor, Program
from rocmini.runtime.integers import as_integers
from rocmini.twiddle.tables import MAX_LENGTH, checked_length, roots

from .planner import VECTOR_BYTES, Problem, plan_transpose


def transpose(a: Any, axes: Any = None, *, out: Array | None = None) -> Array:
    """`numpy.transpose(a, axes).copy(order="C")`, bit for bit.

    `a` has any strides and a numeric or bool dtype of at most 16 bytes. `out` may have any
    strides, and must not overlap `a`.
    """
    place, a = locate("a", a)
    if a.dtype.kind not in "biufc" or a.itemsize > 16:
        raise TypeError(f"a must have a numeric or bool dtype of at most 16 bytes; got {a.dtype}")
    order = _permutation(axes, a.ndim)
    shape = tuple([a.shape[axis] for axis in order])
    with place.scope():
        if out is None:
            out = place.empty(shape, a.dtype)
        else:
            checked_out(place, "a", out, shape, a.dtype, a=a)
        if not isinstance(place, Executor):
            np.copyto(out, a.transpose(order))
        elif a.size:
            a = a if is_aligned(place, a) else place.aligned_copy(a)
            _run(place, a.transpose(order), out, None)
    return out


def transpose_twiddle(
    a: Any, n: int | None = None, *, inverse: bool = False, out: Array | None = None
) -> Array:
    """`out[..., c, r] = a[..., r, c] * exp(-2πi * r * c / n)`, with +2πi if `inverse`.

    `a` is complex64 or complex128, and its leading axes are a batch. `n` is from 1 to 2**32, and
    defaults to rows × columns. `out` must not overlap `a`.
    """
    place, a = locate("a", a)
    if a.dtype.char not in "FD":
        raise TypeError(f"a must be complex64 or complex128; got {a.dtype}")
    if a.ndim < 2:
        raise ValueError(f"a must have at least 2 dimensions; got shape {a.shape}")
    *batch, rows, columns = a.shape
    if n is None and rows * columns > MAX_LENGTH:
        raise ValueError(f"n defaults to rows × columns, which is over 2**32 for shape {a.shape}")
    n = checked_length(max(1, rows * columns) if n is None else n)
    shape, dtype = (*batch, columns, rows), np.dtype(a.dtype.char)
    with place.scope():
        if out is None:
            out = place.empty(shape, dtype)
        else:
            checked_out(place, "a", out, shape, dtype, a=a)
        if a.size and isinstance(place, Executor):
            _run(place, readable(place, a).swapaxes(-1, -2), out, n, bool(inverse))
        elif a.size:
            factors = roots(np.outer(np.arange(columns), np.arange(rows)), n, dtype)
            np.multiply(a.swapaxes(-1, -2), factors.conj() if inverse else factors, out=out)
    return out


def _permutation(axes: Any, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank - 1, -1, -1))
    order = normalize_axis_tuple(as_integers("axes", axes), rank, "axes")
    if len(order) != rank:
        raise ValueError(f"axes must name each of a's {rank} axes once; got {axes!r}")
    return order


def _run(
    executor: Executor, source: Array, out: Array, n: int | None, inverse: bool = False
) -> None:
    problem = Problem(
        out.shape,
        (item_strides(source), item_strides(out)),
        source.itemsize,
        (executor.address(source) % VECTOR_BYTES, executor.address(out) % VECTOR_BYTES),
        n,
    )
    _program(executor, problem)({"source": source, "out": out, "inverse": int(inverse)})


@functools.lru_cache(256)
def _program(executor: Executor, problem: Problem) -> Program:
    return executor.bind([plan_transpose(problem)])
