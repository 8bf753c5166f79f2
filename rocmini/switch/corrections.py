"""Sparse methods that CuPy runs on kernels of its own, and gets wrong for some matrices."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.reductions import any_true, count_nonzero, extremum
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.locating import is_cupy, locate
from rocmini.sparse.engine import is_cupy_sparse

from .bridge import alias, class_like, coo_of, csr_of, index_type, is_captured, matrix_of, to_cupy
from .matrices import canonical_alias, canonicalize


def _without_duplicates(A: Any) -> Any:
    """A itself, in its own order, unless it stores an entry twice."""
    if A.format == "dia" or is_captured(A):
        return A
    if (coo_of(A) if A.format == "coo" else csr_of(A).pattern).canonical:
        return A
    summed = A.copy()
    summed.sum_duplicates()
    return summed if summed.nnz < A.nnz else A


def on_summed(original: Any, A: Any, *arguments: Any, **options: Any) -> Any:
    """CuPy would apply the function to each duplicate of an entry, and not to their sum."""
    return original(_without_duplicates(A), *arguments, **options)


def astype(original: Any, A: Any, dtype: Any, copy: bool = True) -> Any:
    """Boolean duplicates add by logical or, so they are summed before a cast to or from bool."""
    changes_sums = (np.dtype(dtype) == bool) != (A.dtype == bool)
    return original(_without_duplicates(A) if changes_sums else A, dtype, copy)


def sum_then_write(original: Any, A: Any, *arguments: Any) -> None:
    """CuPy would write at the sum of the positions of an entry's duplicates."""
    if _without_duplicates(A) is not A:
        A.sum_duplicates()
    original(A, *arguments)


def on_summed_if_bool(original: Any, A: Any, *arguments: Any, **options: Any) -> Any:
    return original(_without_duplicates(A) if A.dtype == bool else A, *arguments, **options)


def with_valid_flag(original: Any, A: Any, *arguments: Any, **options: Any) -> Any:
    if A.format == "csr":
        A = alias(A)
        A._has_canonical_format = A.has_canonical_format
    elif A.format == "coo" and A.has_canonical_format and not coo_of(A).canonical:
        A = alias(A)
        A.has_canonical_format = False
    return original(A, *arguments, **options)


def _canonical_operand(operand: Any) -> Any:
    is_compressed = is_cupy_sparse(operand) and operand.format in ("csr", "csc")
    return (
        canonical_alias(operand) if is_compressed and not hasattr(operand, "_is_alias") else operand
    )


def on_canonical(original: Any, A: Any, *arguments: Any, **options: Any) -> Any:
    """These methods' kernels need sorted, unique and contiguous indices."""
    if original.__name__ == "multiply" and arguments and np.isscalar(arguments[0]):
        return original(A, *arguments)
    options = {name: _canonical_operand(value) for name, value in options.items()}
    return original(_canonical_operand(A), *map(_canonical_operand, arguments), **options)


def _is_plain(A: Any) -> bool:
    """Whether our kernels can take the matrix as it is."""
    is_compressed = A.format in ("csr", "csc") and A.ndim == 2 and 0 not in A.shape
    return is_compressed and A.dtype != np.float16 and not is_captured(A)


def count_nonzeros(original: Any, A: Any, axis: Any = None) -> Any:
    if axis is not None or not _is_plain(A):
        return on_canonical(original, A, axis)
    return count_nonzero(*canonicalize(A)[:2])


def diagonal(original: Any, A: Any, k: Any = 0) -> Any:
    if type(k) is not int or not _is_plain(A):
        return on_canonical(original, A, k)
    return canonicalize(A).kth_diagonal(k)


def row_or_col(original: Any, A: Any, i: Any) -> Any:
    """CuPy gives an empty matrix for -1, and for an index that is out of range."""
    count, i = A.shape[original.__name__ == "_getcol"], operator.index(i)
    if not -count <= i < count:
        raise IndexError(f"index {i} is out of range for a matrix of shape {A.shape}")
    return original(A, i % count)


def whole_diagonal(original: Any, A: Any, k: int = 0) -> Any:
    """CuPy cuts the diagonal short if the rows of `data` are shorter than it."""
    found, length = original(A, k), min(A.shape[0] + min(k, 0), A.shape[1] - max(k, 0))
    return np.pad(found, (0, length - found.size)) if found.size < length else found


def extreme(original: Any, A: Any, axis: Any, out: Any, fold: Any, explicit: bool) -> Any:
    """Along an axis, CuPy drops the imaginary parts."""
    if axis is None and out is None and _is_plain(A) and A.dtype.kind == "f":
        backend, data, _ = canonicalize(A)
        operation = np.maximum if fold is gpu_module().cupy.max else np.minimum
        return extremum(backend, data, operation, not explicit and data.size < math.prod(A.shape))
    if A.dtype.kind != "c" or A.ndim == 1 or axis is None or out is not None or 0 in A.shape:
        return original(_canonical_operand(A), axis, out, fold, explicit)
    name = "max" if fold is gpu_module().cupy.max else "min"
    _, data, row, col, _, _ = getattr(matrix_of(A), name)(axis, explicit=explicit)._coo()
    shape: tuple[int, ...] = (A.shape[1 - axis % 2],)
    if not isinstance(A, gpu_module().peer("sparse").sparray):
        row, col, shape = (col, row, (*shape, 1)) if axis % 2 else (row, col, (1, *shape))
    return class_like(A, "coo")._from_parts(data, row, col, shape)


def after_validation(original: Any, A: Any, *arguments: Any, **options: Any) -> Any:
    """CuPy's kernel would follow a bad row pointer."""
    csr_of(A)
    return original(A, *arguments, **options)


def rows_and_slice(A: Any, row: Any, col: slice) -> Any:
    """With a step, CuPy pairs each row with one column."""
    return A._major_index_fancy(row)._minor_slice(col)


def setdiag(original: Any, A: Any, values: Any, k: int = 0) -> None:
    """CuPy adds the difference, which loses a small value to rounding if the old one is large."""
    A._require_2d("setdiag")
    backend, data, pattern = canonicalize(A)
    row, given = row_indices(backend, pattern.indptr, data.size), backend.xp.asarray(values)
    is_set = pattern.indices - row == max(-A.shape[0], min(k, A.shape[1]))
    if given.ndim:
        is_set &= backend.xp.minimum(row, pattern.indices) < given.size
    cleared = A._with_data(backend.xp.where(is_set, data.dtype.type(0), data), False)
    original(cleared, given, k)
    A.data, A.indices, A.indptr = cleared.data, cleared.indices, cleared.indptr


def _holds_nan(*matrices: Any) -> bool:
    return any(any_true(locate("data", A.data)[0], A.data != A.data) for A in matrices)


def comparison(original: Any, A: Any, other: Any, op: Callable[..., Any], name: str) -> Any:
    """CuPy rounds a scalar to A's type, and takes `<=` for the opposite of `>`, even at NaN."""
    if np.isscalar(other) or (is_cupy(other) and not other.ndim):
        dtype = np.result_type(A.dtype, other.dtype if is_cupy(other) else other)
        A = A.astype(dtype if dtype.char in "?fdFD" else float, copy=False)
    elif is_cupy_sparse(other) and name in ("_le_", "_ge_") and _holds_nan(A, other):
        return type(A)(op(A.toarray(), other.toarray()))
    return on_canonical(original, A, other, op, name)


def maximum_minimum(original: Any, A: Any, other: Any, op: Any, *arguments: Any) -> Any:
    """CuPy drops NaN."""
    if (np.isscalar(other) or (is_cupy(other) and not other.ndim)) and other != other:
        return type(A)(op(A.toarray(), other))
    if not (is_cupy_sparse(other) and A.ndim == other.ndim == 2 and _holds_nan(A, other)):
        return on_canonical(original, A, other, op, *arguments)
    other = other.tocsr()
    result = getattr(matrix_of(A), op.name.removeprefix("cupy_"))(matrix_of(other))
    return to_cupy(class_like(A, "csr"), result._stored(), index_type(A, other), A, other)


def arg_extreme(original: Any, A: Any, axis: Any, out: Any, op: Any, compare: Any) -> Any:
    """CuPy's index is wrong at stored zeros and NaN. Bad arguments still go to it for the error."""
    axes = (None, 0, 1, -1, -2)[: 1 if A.ndim == 1 else None]
    is_axis = np.ndim(axis) == 0 and not isinstance(axis, float) and axis in axes
    if A.ndim == 1 and axis in (0, -1):
        axis, is_axis = None, True
    if out is not None or not is_axis or 0 in A.shape or (axis is None and not A.nnz):
        return original(A, axis, out, op, compare)
    matrix = matrix_of(A)
    found = matrix._backend().xp.asarray(getattr(matrix, op.__name__)(axis))
    is_2d = axis is not None and not isinstance(A, gpu_module().peer("sparse").sparray)
    return (found[:, None] if axis % 2 else found[None]) if is_2d else found
