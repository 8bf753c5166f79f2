"""`@` and `*` of CuPy's sparse classes."""

import functools
from typing import Any

import numpy as np

from rocmini.runtime.arrays import readable
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.executor import Array
from rocmini.runtime.locating import is_cupy, locate, require_same_device
from rocmini.sparse.engine import is_cupy_sparse, live, multiply_diagonals, spgemm

from .bridge import class_like, in_fortran_order, index_type, to_cupy
from .matrices import canonicalize

_MEMBERS = "indices", "indptr", "_descr", "_shape", "_has_canonical_format", "_has_sorted_indices"


def _is_dense(other: Any) -> bool:
    return is_cupy(other) and other.ndim in (1, 2)


def _times_dense(A: Any, x: Array) -> Array:
    return in_fortran_order(live(A.astype(np.float32) if A.data.dtype.char == "e" else A) @ x)


def compressed_times(original: Any, A: Any, other: Any) -> Any:
    is_dense = A.ndim == 2 and _is_dense(other)
    if is_dense or np.isscalar(other) or (is_cupy(other) and not other.ndim):
        # CuPy canonicalizes its operand. These results do not depend on it, so the flag will do.
        if not getattr(A, "_has_canonical_format", False):
            canonicalize(A)
        return _times_dense(A, other) if is_dense else A._with_data(A.data * other)
    if not (is_cupy_sparse(other) and A.ndim == other.ndim == 2):
        return original(A, other)
    if A.shape[1] != other.shape[0]:
        raise ValueError(f"dimension mismatch: cannot multiply {A.shape} by {other.shape}")
    left, right = A.tocsr(), other.tocsr()
    result = spgemm(canonicalize(left), canonicalize(right), keeps_zeros=True)
    return to_cupy(class_like(A, "csr"), result, index_type(left, right), left, right)


def others_times(original: Any, A: Any, other: Any) -> Any:
    """CuPy converts COO and DIA for every product."""
    if A.ndim != 2 or not _is_dense(other) or A.dtype.char not in "fdFD":
        return original(A, other)
    if A.format == "coo":
        return _times_dense(A, other)
    return (
        _diagonals_times(A, other, False) if _suits_diagonals(A, other, 1) else original(A, other)
    )


def times_any(original: Any, A: Any, other: Any) -> Any:
    if _is_dense(other) and _suits_diagonals(A, other.T, 0):
        return _diagonals_times(A, other.T, True).T
    return original(A, other)


def _suits_diagonals(A: Any, x: Array, axis: int) -> bool:
    """Whether the DIA kernel can run the product. If not, CuPy converts A, or raises its error."""
    return (
        A.format == "dia"
        and A.dtype.char in "fdFD"
        and A.data.shape[:-1] == A.offsets.shape == (A.offsets.size,)
        and len(x) == A.shape[axis]
        and 0 not in (A.data.size, x.size, *A.shape)
    )


def _diagonals_times(A: Any, x: Array, is_transposed: bool) -> Array:
    backend: Any = locate("A", A.data)[0]
    with backend.capturable(A):
        x = readable(backend, require_same_device(backend, "A", "x", x))
        x = x.astype(np.promote_types(A.dtype, x.dtype), copy=False)
        data, offsets = (backend.xp.ascontiguousarray(array) for array in (A.data, A.offsets))
        return multiply_diagonals(backend, data, offsets, x, A.shape[is_transposed], is_transposed)


def with_data(original: Any, A: Any, data: Array, copy: bool = True) -> Any:
    """CuPy checks the whole matrix again, and copies with a kernel that is slower than memory."""
    if data.shape != A.indices.shape:
        return original(A, data, copy)
    result, members = object.__new__(type(A)), vars(A)
    vars(result).update({name: members[name] for name in _MEMBERS if name in members}, data=data)
    if copy:
        result.indices, result.indptr = map(locate("data", data)[0].copied, (A.indices, A.indptr))
    return result


def diags(
    original: Any,
    diagonals: Any,
    offsets: Any = 0,
    shape: Any = None,
    format: str | None = None,
    dtype: Any = None,
) -> Any:
    """For `diags(d) @ x`, CuPy would sort the one offset, and synchronize."""
    is_plain = type(offsets) is int and (offsets, shape is None, dtype is None) == (0, True, True)
    is_vector = is_cupy(diagonals) and diagonals.ndim == 1 and 0 < diagonals.size < 2**31
    if not (is_plain and is_vector and diagonals.dtype.char in "fdFD"):
        return original(diagonals, offsets, shape, format, dtype)
    backend, A = locate("diagonals", diagonals)[0], object.__new__(_dia_matrix())
    A.maxprint, A._shape = A.maxprint, diagonals.shape * 2
    A.data, A.offsets = backend.copied(diagonals[None]), backend.xp.zeros(1, np.int32)
    return A.asformat(format)


@functools.cache
def _dia_matrix() -> Any:
    return gpu_module().peer("sparse").dia_matrix
