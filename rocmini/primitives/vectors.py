"""Everyday steps on vectors. Unlike CuPy's own, their kernels can be compiled ahead."""

import numpy as np

from rocmini.runtime.executor import Array, Backend, Executor

from .map import Map

TAKE = Map("take", "J index, raw T source", "T item", "item = source[index]")
RAMP = Map("ramp", "int64 first, int64 step", "N item", "item = N(first + step * i)")


def take(backend: Backend, source: Array, indices: Array, out: Array = None) -> Array:
    """`source[indices]`, for vectors. The indices must be in range, and not negative."""
    if not isinstance(backend, Executor):
        return source.take(indices, out=out)
    out = backend.empty(indices.size, source.dtype) if out is None else out
    TAKE(backend, indices, source, out)
    return out


def ramp(backend: Backend, count: int, dtype: np.dtype, first: int, step: int) -> Array:
    """`first + step * arange(count)`, as `dtype`."""
    if not isinstance(backend, Executor):
        return (first + step * np.arange(count)).astype(dtype)
    RAMP(backend, np.int64(first), np.int64(step), items := backend.empty(count, dtype))
    return items
