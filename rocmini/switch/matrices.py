"""The methods of CuPy's sparse classes that build or canonicalize a sparsity pattern."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.runtime.executor import Array
from rocmini.sparse import diags_array
from rocmini.sparse.coo import coo_array
from rocmini.sparse.engine import Csr, combine, pick_rows, select_columns, select_rows

from .bridge import (
    alias,
    class_like,
    coo_of,
    csr_of,
    index_type,
    is_captured,
    matrix_of,
    to_cupy,
    unchecked_csr_of,
)

_MAX_DIAGONALS = 32  # converting copies each one separately


def _rebind(A: Any, result: Csr) -> None:
    new = to_cupy(class_like(A, A.format), result, index_type(A), A)
    A.data, A.indices, A.indptr = new.data, new.indices, new.indptr


def is_canonical(A: Any) -> bool:
    answer = bool(csr_of(A).pattern.canonical)
    vars(A).setdefault("_has_canonical_format", answer)
    if answer:
        A._has_sorted_indices = True
    return answer


def is_sorted(A: Any) -> bool:
    backend, _, pattern = csr_of(A)
    return pattern.is_sorted(backend)


def canonicalize(A: Any, force: bool = False) -> Csr:
    """Sorts and sums duplicates in place, as CuPy's arithmetic does unless A's flag is set. If that
    flag is stale, A keeps its arrays unless `force`, since the program may go on filling them."""
    is_flagged = getattr(A, "_has_canonical_format", False) and not force
    if (summed := (before := csr_of(A)).summed()) is not before and not is_flagged:
        _rebind(A, summed)
    A._has_canonical_format = A._has_sorted_indices = True
    return summed


def canonical_alias(A: Any) -> Any:
    """A CSR or CSC operand in canonical form, which CuPy's own kernels can trust for one call."""
    if is_captured(A):
        return A
    (backend, data, pattern), other = canonicalize(A), alias(A)
    other.data = backend.xp.ascontiguousarray(data)
    other.indices, other.indptr = (a.astype(A.indices.dtype, copy=False) for a in pattern.arrays)
    other._is_alias = True
    return other


def sum_duplicates(A: Any) -> None:
    is_flagged = getattr(A, "_has_canonical_format", False)
    if not (hasattr(A, "_is_alias") or (is_flagged and is_captured(A))):
        canonicalize(A, force=True)


def sort_indices(A: Any) -> None:
    if (ordered := (before := csr_of(A)).sorted()) is not before:
        count = ordered.data.size
        if not A.data.flags.c_contiguous:  # as those of `B.real` are, which must stay in B's order
            A.data = A.data.copy()
        A.data[:count], A.indices[:count] = ordered.data, ordered.pattern.indices
    A._has_sorted_indices = True


def _select(matrix: Csr, select: Callable[..., Csr], *arguments: Any) -> Csr:
    """Some of its entries. CuPy's `astype` can give float16, for which there are no kernels."""
    if matrix.data.dtype != np.float16:
        return select(matrix, *arguments)
    return select(matrix.astype(np.float32), *arguments).astype(np.float16)


def eliminate_zeros(A: Any) -> None:
    if (kept := _select(before := csr_of(A), Csr.without_zeros)).data.size < before.data.size:
        _rebind(A, kept)


def add(A: Any, other: Any, alpha: int, beta: int) -> Any:
    if A.shape != other.shape:
        raise ValueError(f"inconsistent shapes: {A.shape} and {other.shape}")
    other = other.asformat(A.format)
    left, right = (canonicalize(M) for M in (A, other))
    left = left if alpha == 1 else left._replace(data=alpha * left.data)
    result = combine(left, right, "add" if beta == 1 else "subtract", keeps_zeros=True)
    return to_cupy(class_like(A, A.format), result, index_type(A, other), A, other)


def from_dense(A: Any, dense: Array) -> tuple[Array, ...]:
    dense = dense.T if A.format == "csc" else dense
    _, data, pattern = coo_array(dense)._coo().by_rows()
    return data, *pattern.arrays


def toarray(A: Any, order: str | None = None, out: Array | None = None) -> Array:
    if (order := (order or "C").upper()) not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F'; got {order!r}")
    if out is None:
        return matrix_of(A).toarray(order).reshape(A.shape, order=order)
    matrix_of(A).toarray(out=out[None] if A.ndim == 1 else out)  # which CuPy leaves unwritten
    return out


def tocoo(A: Any, copy: bool = False) -> Any:
    backend, data, pattern = csr_of(A)
    major = row_indices(backend, pattern.indptr, data.size).astype(A.indices.dtype, copy=False)
    data, minor = (array.copy() if copy else array for array in (data, A.indices[: data.size]))
    is_flagged = A.format == "csr" and bool(getattr(A, "_has_canonical_format", False))
    return class_like(A, "coo")._from_parts(data, *A._swap(major, minor), A.shape, is_flagged)


def other_orientation(A: Any, copy: bool = False) -> Any:
    if A.ndim == 1:
        raise ValueError("Cannot convert a 1-D sparse array to csc format")
    kind = class_like(A, "csc" if A.format == "csr" else "csr")
    result = to_cupy(kind, csr_of(A).transposed(), index_type(A), A)
    result._has_sorted_indices = True
    if not getattr(A, "_has_canonical_format", False):
        vars(result).pop("_has_canonical_format", None)
    return result


def from_diagonals(original: Any, A: Any, copy: bool = False) -> Any:
    """CuPy converts a DIA matrix for every product, and goes by way of CSC."""
    (rows, columns), (count, width) = A.shape, A.data.shape
    offsets = A.offsets.tolist() if count <= _MAX_DIAGONALS and width >= columns > 0 < rows else []
    if not offsets or not all(-rows < offset < columns for offset in offsets):
        return original(A, copy)
    runs = [line[max(offset, 0) :] for line, offset in zip(A.data, offsets)]
    result = diags_array(runs, offsets=offsets, shape=A.shape, dtype=A.dtype)._stored()
    return to_cupy(class_like(A, "csr"), result, result.pattern.indices.dtype, A)


def index_major(A: Any, idx: Array) -> Any:
    unchecked, idx = unchecked_csr_of(A), idx.ravel()
    picked = (unchecked and pick_rows(unchecked, idx)) or _select(csr_of(A), select_rows, idx)
    result = to_cupy(class_like(A, A.format), picked, index_type(A), A)
    for flag in vars(A).keys() & {"_has_canonical_format", "_has_sorted_indices"}:
        setattr(result, flag, getattr(A, flag))
    return result


def index_minor(original: Any, A: Any, idx: Array) -> Any:
    if not A.nnz or not idx.size:
        return original(A, idx)
    result = _select(matrix := csr_of(A), select_columns, idx.ravel())
    result = result.sorted() if matrix.shape[1] >= 2**31 else result  # as CuPy's is there
    return to_cupy(class_like(A, A.format), result, index_type(A), A)


def compress(original: Any, A: Any, copy: bool = False) -> Any:
    format = original.__name__.removeprefix("to")
    if A.ndim == 1 and format == "csc":
        raise ValueError("Cannot convert a 1-D sparse array to csc format")
    result = coo_of(A).transposed(format == "csc").compressed()
    matrix = to_cupy(class_like(A, format), result, index_type(A), A)
    matrix._shape = A.shape
    return matrix


def sum_triplets(A: Any) -> None:
    if not (given := coo_of(A)).canonical:
        _, data, row, col, _, _ = given.summed()
        index: np.dtype = A.row.dtype
        A.data, A.row, A.col = data, row.astype(index, copy=False), col.astype(index, copy=False)
    A.has_canonical_format = True
