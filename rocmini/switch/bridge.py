"""CuPy's matrices as rocmini's and back, with no copy.

A program can write a CuPy matrix's index arrays at any time, so they always count as shared, and
CuPy's flags about them, such as `has_canonical_format`, are never trusted.
"""

import weakref
from typing import Any

import numpy as np

from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.executor import Array
from rocmini.runtime.locating import locate
from rocmini.sparse.engine import Coo, Csr, CsrPattern, Indices, from_csr, index_arrays, live
from rocmini.transposes import transpose

# The solvers' tables, cached while the index arrays exist. Each use validates them against those.
_known: dict[tuple[Any, ...], tuple[Indices, list[Any]]] = {}


def _validate(A: Any) -> tuple[Any, Array, Any]:
    matrix = live(A)
    backend = matrix._backend()
    with backend.scope():
        pattern = matrix._pattern_of(backend, *matrix._conformed_arrays(backend))
    return backend, A.data if A.data.size == pattern.entries else A.data[: pattern.entries], pattern


def csr_of(A: Any) -> Csr:
    """The validated arrays of a CSR or CSC matrix, as CSR. It synchronizes.

    They are A's own, so the result must not outlive the current call into CuPy.
    """
    return Csr(*_validate(A))


def unchecked_csr_of(A: Any) -> Csr | None:
    """As `csr_of`, for a kernel that checks what it reads. None unless the arrays are plain."""
    matrix = live(A)
    if not matrix._indices.are_conformed or A.indices.dtype != np.int32 or A.dtype == np.float16:
        return None
    columns = matrix._shape[not matrix._flipped]
    return Csr(matrix._backend(), A.data, CsrPattern(A.indices, A.indptr, columns))


def coo_of(A: Any) -> Coo:
    """As `csr_of`, for a COO matrix."""
    backend, data, pattern = _validate(A)
    return Coo(backend, data, pattern.row, pattern.col, pattern.shape, pattern.canonical)


def matrix_of(A: Any) -> Any:
    """As `csr_of`, for any format, wrapped in a `csr_array` or `csc_array`."""
    A = A if A.format in ("csr", "csc") else A.tocsr()
    return from_csr(csr_of(A), A.format == "csc", False)


def alias(A: Any) -> Any:
    """A shallow copy, whose arrays and flags can be rebound without changing A."""
    other = object.__new__(type(A))
    vars(other).update(vars(A))
    return other


def is_captured(A: Any) -> bool:
    """Graph capture forbids the synchronization that a check needs, so CuPy then runs unchecked."""
    return locate("data", A.data)[0].is_capturing()


def _twin(array: Array) -> Array:
    """An array on the same memory. Unlike a view, it does not keep `array` alive."""
    return type(array)(array.shape, array.dtype, array.data, array.strides)


def for_solver(A: Any) -> Any:
    """Any format as a `csr_array` or `csc_array` whose tables are cached between solves."""
    if A.format not in ("csr", "csc"):
        return matrix_of(A)  # a temporary conversion, so there is nothing to cache
    matrix, arrays, known = live(A), index_arrays(A), _known
    if matrix._indices.are_conformed:
        key = *map(id, arrays), A._swap(*matrix.shape)
        if key not in known:
            watchers = [weakref.ref(array, lambda _: known.pop(key, None)) for array in arrays]
            known[key] = Indices.conformed([*map(_twin, arrays)]), watchers
        matrix._indices = known[key][0]
    return matrix


def in_fortran_order(x: Array) -> Array:
    """The order of CuPy's dense results. Its own `asfortranarray` calls the vendor's BLAS."""
    return x if x.flags.f_contiguous else transpose(x).T


def index_type(*operands: Any) -> np.dtype:
    """CuPy's results keep the widest of their operands' index types."""
    return np.result_type(*((A.row if A.format == "coo" else A.indices).dtype for A in operands))


def class_like(A: Any, format: str) -> Any:
    """CuPy's class for a format: a `*_matrix` if A is one, and otherwise a `*_array`."""
    return getattr(A, f"_{format}_container")


def to_cupy(kind: Any, result: Csr, index: np.dtype, *operands: Any) -> Any:
    """A matrix of CuPy's CSR or CSC class, on the result's arrays. Shared ones are copied."""
    _, data, pattern = result
    index = np.promote_types(index, pattern.indices.dtype)
    pointer_of = gpu_module().pointer_of
    in_use = [
        pointer_of(a).mem for A in operands for a in vars(A).values() if hasattr(a, "strides")
    ]

    def own(array: Array, dtype: np.dtype) -> Array:
        copy = any(pointer_of(array).mem is memory for memory in in_use)
        in_use.append(pointer_of(array).mem)
        return array.astype(dtype, copy=copy)

    arrays = own(data, data.dtype), *(own(array, index) for array in pattern.arrays)
    shape = pattern.shape[:: 1 if kind.format == "csr" else -1]
    return kind._from_parts(*arrays, shape, pattern.canonical or None)
