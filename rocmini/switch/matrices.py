"""The methods of CuPy's sparse classes that would call the vendor's library, or that ROCm lacks."""

import functools
from typing import Any

import numpy as np

from rocmini.runtime.dispatch import gpu_module, is_cupy, locate
from rocmini.runtime.executor import Array
from rocmini.runtime.replacing import Replacement, unpatched
from rocmini.sparse._algorithms.merging import combined
from rocmini.sparse._algorithms.selection import chosen_columns, chosen_rows
from rocmini.sparse._algorithms.sparse_product import product
from rocmini.sparse._matrix.assembly import is_cupy_sparse
from rocmini.sparse._primitives.pattern import expanded
from rocmini.sparse._primitives.tallies import any_true
from rocmini.sparse._storage.entries import Coo, Csr
from rocmini.sparse.building import diags_array
from rocmini.sparse.coo import coo_array

from .bridge import (
    forget,
    in_fortran_order,
    index_type,
    known_pattern,
    ours,
    remember,
    stored,
    theirs,
)

_MOST_DIAGONALS = 32  # that are worth a copy each


def replacements() -> list[Replacement]:
    peer = gpu_module().peer("sparse")
    csr, csc, coo = peer.csr_matrix, peer.csc_matrix, peer.coo_matrix
    by_name: dict[str, Any] = {
        "_add_sparse": _add,
        "_convert_dense": _from_dense,
        "sort_indices": _sort_indices,
        "toarray": _toarray,
        "tocoo": _tocoo,
    }
    # These also take CuPy's own body, for the cases that need no library.
    around: list[Replacement] = [
        *((kind._matmul_dispatch, _multiply) for kind in (csr, csc)),
        (peer.dia_matrix.tocsr, _from_diagonals),
        (csr._with_data, _with_data),
        (csr._minor_index_fancy, _minor_lines),
        (csr.has_canonical_format.fset, _setting_a_flag),
        (csr.has_sorted_indices.fset, _setting_a_flag),
    ]
    return [
        *((getattr(kind, name), body) for kind in (csr, csc) for name, body in by_name.items()),
        *((method, functools.partial(body, unpatched(method))) for method, body in around),
        (csr.tocsc, _other_orientation),
        (csc.tocsr, _other_orientation),
        (csr.eliminate_zeros, _eliminate_zeros),
        (csr.sum_duplicates, _sum_duplicates),
        (csr._major_index_fancy, _major_lines),
        (coo.tocsr, functools.partial(_compressed, "csr")),
        (coo.tocsc, functools.partial(_compressed, "csc")),
        (coo.sum_duplicates, _sum_triplets),
    ]


def _class(A: Any, format: str) -> Any:
    """`*_matrix` or `*_array`, as A is."""
    return getattr(A, f"_{format}_container")


def _rebind(A: Any, result: Csr) -> None:
    new = theirs(_class(A, A.format), result, index_type(A), A)
    A.data, A.indices, A.indptr = new.data, new.indices, new.indptr


def _sum_duplicates(A: Any) -> None:
    if not (getattr(A, "_has_canonical_format", False) and getattr(A, "_has_sorted_indices", True)):
        if (summed := (before := stored(A)).summed()) is not before:
            _rebind(A, summed)
        A._has_canonical_format = A._has_sorted_indices = True


def _canonical(A: Any) -> Csr:
    """CuPy's arithmetic leaves its operands so."""
    _sum_duplicates(A)
    return stored(A)


def _sort_indices(A: Any) -> None:
    if not getattr(A, "_has_sorted_indices", False):
        if (ordered := (before := stored(A)).sorted()) is not before:
            forget(A)
            count = ordered.data.size
            A.data[:count], A.indices[:count] = ordered.data, ordered.pattern.indices
            vars(A).pop("_has_canonical_format", None)
        A._has_sorted_indices = True


def _eliminate_zeros(A: Any) -> None:
    if (kept := (before := stored(A)).without_zeros()) is not before:
        _rebind(A, kept)


def _setting_a_flag(original: Any, A: Any, value: bool) -> None:
    if not value:  # which is how a program says that it has edited the indices
        forget(A)
    original(A, value)


def _with_data(original: Any, A: Any, data: Array, copy: bool = True) -> Any:
    result = original(A, data, copy)
    if copy and (pattern := known_pattern(A)) is not None:
        remember(result, pattern)
    return result


def _multiply(original: Any, A: Any, other: Any) -> Any:
    if A.ndim == 2 and is_cupy(other) and other.ndim in (1, 2):
        _sum_duplicates(A)
        return in_fortran_order(ours(A) @ other)
    if not (is_cupy_sparse(other) and A.ndim == other.ndim == 2):
        return original(A, other)
    if A.shape[1] != other.shape[0]:
        raise ValueError(f"dimension mismatch: cannot multiply {A.shape} by {other.shape}")
    left, right = A.tocsr(), other.tocsr()
    result = product(_canonical(left), _canonical(right))
    return theirs(_class(A, "csr"), result, index_type(left, right), left, right)


def _add(A: Any, other: Any, alpha: int, beta: int) -> Any:
    if A.shape != other.shape:
        raise ValueError(f"inconsistent shapes: {A.shape} and {other.shape}")
    other = other.asformat(A.format)
    left, right = (_canonical(M) for M in (A, other))
    left = left if alpha == 1 else left._replace(data=alpha * left.data)
    result = combined(left, right, "add" if beta == 1 else "subtract", keeps_zeros=True)
    return theirs(_class(A, A.format), result, index_type(A, other), A, other)


def _from_dense(A: Any, dense: Array) -> tuple[Array, ...]:
    dense = dense.T if A.format == "csc" else dense
    _, data, pattern = coo_array(dense)._coo().by_rows()
    return data, *pattern.arrays


def _toarray(A: Any, order: str | None = None, out: Array | None = None) -> Array:
    """As in CuPy, `out` is ignored."""
    if (order := (order or "C").upper()) not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F'; got {order!r}")
    return ours(A).toarray(order).reshape(A.shape, order=order)


def _tocoo(A: Any, copy: bool = False) -> Any:
    place, data, pattern = stored(A)
    major = expanded(place, pattern.indptr, data.size).astype(A.indices.dtype, copy=False)
    data, minor = (array.copy() if copy else array for array in (data, A.indices[: data.size]))
    is_canonical = A.format == "csr" and bool(getattr(A, "_has_canonical_format", False))
    return _class(A, "coo")._from_parts(data, *A._swap(major, minor), A.shape, is_canonical)


def _other_orientation(A: Any, copy: bool = False) -> Any:
    if A.ndim == 1:
        raise ValueError("Cannot convert a 1-D sparse array to csc format")
    kind = _class(A, "csc" if A.format == "csr" else "csr")
    result = theirs(kind, stored(A).transposed(), index_type(A), A)
    result._has_sorted_indices = True
    if getattr(A, "_has_canonical_format", False):
        result._has_canonical_format = True
    return result


def _from_diagonals(original: Any, A: Any, copy: bool = False) -> Any:
    """CuPy converts a DIA matrix for every product, and goes by way of CSC."""
    (rows, columns), (count, width) = A.shape, A.data.shape
    offsets = A.offsets.tolist() if count <= _MOST_DIAGONALS and width >= columns > 0 < rows else []
    if not offsets or not all(-rows < offset < columns for offset in offsets):
        return original(A, copy)
    runs = [line[max(offset, 0) :] for line, offset in zip(A.data, offsets)]
    result = diags_array(runs, offsets=offsets, shape=A.shape, dtype=A.dtype)._stored()
    return theirs(_class(A, "csr"), result, result.pattern.indices.dtype, A)


def _major_lines(A: Any, idx: Array) -> Any:
    result = theirs(_class(A, A.format), chosen_rows(stored(A), idx.ravel()), index_type(A), A)
    for flag in vars(A).keys() & {"_has_canonical_format", "_has_sorted_indices"}:
        setattr(result, flag, getattr(A, flag))
    return result


def _minor_lines(original: Any, A: Any, idx: Array) -> Any:
    if not A.nnz or not idx.size:
        return original(A, idx)
    result = chosen_columns(matrix := stored(A), idx.ravel())
    result = result.sorted() if matrix.shape[1] >= 2**31 else result  # as CuPy's is there
    return theirs(_class(A, A.format), result, index_type(A), A)


def _triplets(A: Any) -> Coo:
    """CuPy has checked the indices."""
    place = locate("data", A.data)[0]
    return Coo(place, A.data, A.row, A.col, A._shape_as_2d, bool(A.has_canonical_format))


def _compressed(format: str, A: Any, copy: bool = False) -> Any:
    if A.ndim == 1 and format == "csc":
        raise ValueError("Cannot convert a 1-D sparse array to csc format")
    place, _, row, col, _, canonical = triplets = _triplets(A).transposed(format == "csc")
    if canonical:  # CuPy leaves the flag set when a program edits `row` or `col`
        falls = (row[1:] < row[:-1]) | ((row[1:] == row[:-1]) & (col[1:] <= col[:-1]))
        triplets = triplets._replace(canonical=not any_true(place, falls))
    result = triplets.compressed()
    matrix = theirs(_class(A, format), result, index_type(A), A)
    matrix._shape = A.shape
    return matrix


def _sum_triplets(A: Any) -> None:
    if not A.has_canonical_format:
        _, data, row, col, _, _ = _triplets(A).summed()
        index: np.dtype = A.row.dtype
        A.data, A.row, A.col = data, row.astype(index, copy=False), col.astype(index, copy=False)
        A.has_canonical_format = True
