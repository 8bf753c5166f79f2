"""Norms of a sparse matrix, and of its rows or columns."""

import numbers
from typing import Any

import numpy as np

from rocmini.primitives.compressed import is_mostly_empty
from rocmini.primitives.segmented import segmented_reduce
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import Integers, as_integers, as_real
from rocmini.sparse._algorithms.squeezing import squeeze
from rocmini.sparse._common.division import divide
from rocmini.sparse._matrix.host_formats import HostFormat
from rocmini.sparse._matrix.matrix import from_coo
from rocmini.sparse._matrix.snapshot import Snapshot
from rocmini.sparse.base import Sparse
from rocmini.sparse.predicates import issparse

from .spectra import svds

_EXPONENT_BITS = 0x7FF << 52


def norm(
    x: Sparse | Snapshot, ord: float | str | None = None, axis: Integers | None = None
) -> Array:
    """A norm of a matrix, or of its rows or columns, as ``scipy.sparse.linalg.norm``.

    It synchronizes.

    Parameters
    ----------
    x : sparse matrix or Snapshot
        One of rocmini's.
    ord : number or "fro", optional
        The default is the Frobenius norm, or along one axis the Euclidean one.
    axis : int or pair of int, optional
        One axis gives a vector of norms.

    Returns
    -------
    array
        A new one, on x's device. Nothing overflows or underflows unless the norm itself does.

    Examples
    --------
    >>> print(sparse.linalg.norm(sparse.csr_array([[3.0, 0.0], [0.0, 4.0]])))
    5.0
    """
    x = x.tocsr() if isinstance(x, Snapshot | HostFormat) else x
    if not issparse(x):
        raise TypeError(f"x must be a rocmini.sparse matrix; got {type(x).__name__}")
    ord = as_real("ord", ord) if getattr(ord, "shape", None) == () else ord
    axes = tuple(range(x.ndim)) if axis is None else as_integers("axis", axis)
    if not 0 < len(axes) <= x.ndim or not all(-x.ndim <= a < x.ndim for a in axes):
        raise ValueError(f"Invalid axis {axis!r} for an array with shape {x.shape}")
    if len({a % x.ndim for a in axes}) < len(axes):
        raise ValueError(f"Duplicate axes given: axis={axis!r}")
    with x._backend().scope(), np.errstate(all="ignore"):
        summed = x.tocsr() if x.format == "ell" else x.copy()
        summed.sum_duplicates()
        if x.format == "coo" and len(axes) == 2 and is_mostly_empty(max(x.shape), x.nnz):
            summed = from_coo(squeeze(summed._coo()), False)
        if len(axes) == 2 and ord == 2:
            return _largest_singular_value(summed)
        is_frobenius = ord in (None, "fro", "f") and len(axes) == x.ndim
        # As in SciPy, only the Frobenius norm stays in single precision.
        keeps_type = x.dtype.kind == "c" or (is_frobenius and x.dtype.kind == "f")
        dtype = np.finfo(x.dtype).dtype if keeps_type else np.dtype(float)
        magnitudes = abs(summed.astype(np.promote_types(x.dtype, float), copy=False))
        if is_frobenius:
            return _power_norms(magnitudes, 2, None).astype(dtype)
        if len(axes) == 1:
            found = _vector_norms(magnitudes, ord, axes[0])
            return found if ord == 0 else found.astype(dtype, copy=False)
        if ord == -2:
            raise NotImplementedError("ord=-2 is not supported, as in SciPy")
        if ord not in (1, -1, np.inf, -np.inf):
            raise ValueError(f"Invalid norm order for matrices: ord={ord!r}")
        sums = magnitudes.sum(axis=axes[0] if abs(ord) == 1 else axes[1])
        if not sums.size:
            raise ValueError(f"x has shape {x.shape}, so it has no norm of order {ord}")
        fold = np.maximum if ord > 0 else np.minimum
        return segmented_reduce(x._backend(), sums.ravel(), None, fold)[0].astype(dtype)


def _vector_norms(magnitudes: Any, ord: Any, axis: int) -> Array:
    ord = 2 if ord is None else ord
    if not isinstance(ord, numbers.Real):
        raise ValueError(f"Invalid norm order for vectors: ord={ord!r}")
    if ord == 0:
        return magnitudes.count_nonzero(axis=axis)
    if ord in (np.inf, -np.inf):
        found = magnitudes.max(axis=axis) if ord == np.inf else magnitudes.min(axis=axis)
        found = found.toarray() if issparse(found) else found
    else:
        found = _power_norms(magnitudes, ord, None if magnitudes.ndim == 1 else axis % 2)
    return found.ravel() if magnitudes.ndim == 2 else found


def _scales(xp: Any, extremes: Array, exactly: bool) -> Array:
    """The divisors for scaling. `exactly` takes powers of two, which is enough for low orders."""
    usable = xp.where(xp.isfinite(extremes) & (extremes > 0), extremes, 1.0)
    if not exactly:
        return usable
    # CuPy's frexp works in single precision on HIP.
    bits = xp.maximum(usable.astype(float), np.finfo(float).tiny).view(np.int64)
    return (bits & _EXPONENT_BITS).view(float)


def _power_norms(magnitudes: Any, ord: Any, axis: int | None) -> Array:
    """Each row or column is scaled by its dominant entry, so that its powers stay in range."""
    if ord == 1 or not magnitudes.nnz:
        return magnitudes.sum(axis=axis) ** (1 / ord)
    xp, extreme = magnitudes._backend().xp, magnitudes.max if ord > 0 else magnitudes.min
    if axis is None:
        scales = divisors = _scales(xp, extreme(explicit=True), ord == 2)
    else:
        scales = _scales(xp, extreme(axis, explicit=True).toarray().ravel(), ord == 2)
        divisors = scales.take(magnitudes._coo().transposed(axis == 0).row)
    sums = magnitudes._with_data(magnitudes._values() / divisors).power(ord).sum(axis=axis)
    return (sums if axis is None else sums.ravel()) ** (1 / ord) * scales


def _largest_singular_value(matrix: Any) -> Array:
    """It is computed on a scaled copy, so that no product overflows."""
    backend = matrix._backend()
    matrix = matrix if matrix.dtype.kind in "fc" else matrix.astype(float)
    if not matrix.nnz:
        return backend.xp.zeros((), np.finfo(matrix.dtype).dtype)[()]
    largest = abs(matrix).max()
    if not largest > 0 or not backend.xp.isfinite(largest):
        return largest[()]
    scale = _scales(backend.xp, largest, exactly=True).astype(largest.dtype)
    scaled = matrix._with_data(divide(backend, matrix._values(), scale))
    if min(matrix.shape) == 1:
        return norm(scaled) * scale
    return svds(scaled, k=1, return_singular_vectors=False)[0] * scale
