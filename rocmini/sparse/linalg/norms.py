"""Norms of a sparse matrix, and of its rows or columns."""

import numbers
from typing import Any

import numpy as np

from rocmini.runtime.executor import Array
from rocmini.runtime.integers import as_integers
from rocmini.sparse._matrix.snapshot import Snapshot
from rocmini.sparse.functions import issparse

from .delegated import svds


def norm(x: Any, ord: Any = None, axis: Any = None) -> Array:
    """As `scipy.sparse.linalg.norm`, in the same place as the matrix."""
    x = x.tocsr() if isinstance(x, Snapshot) else x
    if not issparse(x):
        raise TypeError(f"x must be a rocmini.sparse matrix; got {type(x).__name__}")
    axes = tuple(range(x.ndim)) if axis is None else as_integers("axis", axis)
    if not 0 < len(axes) <= x.ndim or not all(-x.ndim <= a < x.ndim for a in axes):
        raise ValueError(f"Invalid axis {axis!r} for an array with shape {x.shape}")
    if len({a % x.ndim for a in axes}) < len(axes):
        raise ValueError(f"Duplicate axes given: axis={axis!r}")
    with x._place().scope():
        if len(axes) == 2 and ord == 2:
            return svds(x, k=1, return_singular_vectors=False)[0]
        is_frobenius = ord in (None, "fro", "f") and len(axes) == x.ndim
        # As in SciPy, only the Frobenius norm stays in single precision.
        keeps_type = x.dtype.kind == "c" or (is_frobenius and x.dtype.kind == "f")
        summed = x.copy()
        summed.sum_duplicates()
        sizes = abs(summed if keeps_type else summed.astype(float))
        if is_frobenius:
            return sizes.power(2).sum() ** 0.5
        if len(axes) == 1:
            return _vector_norms(sizes, ord, axes[0])
        if ord == -2:
            raise NotImplementedError("ord=-2 is not supported, as in SciPy")
        if ord not in (1, -1, np.inf, -np.inf):
            raise ValueError(f"Invalid norm order for matrices: ord={ord!r}")
        sums = sizes.sum(axis=axes[0] if abs(ord) == 1 else axes[1])
        return sums.max() if ord > 0 else sums.min()


def _vector_norms(sizes: Any, ord: Any, axis: int) -> Array:
    ord = 2 if ord is None else ord
    if not isinstance(ord, numbers.Real):
        raise ValueError(f"Invalid norm order for vectors: ord={ord!r}")
    if ord == 0:
        return sizes.count_nonzero(axis=axis)
    if ord in (np.inf, -np.inf):
        found = sizes.max(axis=axis) if ord == np.inf else sizes.min(axis=axis)
        found = found.toarray() if issparse(found) else found
    else:
        found = sizes.power(ord).sum(axis=axis) ** (1 / ord)
    return found.ravel() if sizes.ndim == 2 else found
