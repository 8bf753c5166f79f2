"""CuPy's compressed matrices as rocmini's and back, with no copy and no second check.

A checked pattern lives as long as CuPy's two index arrays do. A transpose has the same arrays, and
so the same pattern; a matrix that is given new arrays finds none.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.dispatch import locate
from rocmini.runtime.executor import Array
from rocmini.sparse._matrix.matrix import from_csr
from rocmini.sparse._storage.entries import Csr
from rocmini.sparse._storage.structures import CsrPattern
from rocmini.sparse.csr import csr_array
from rocmini.transposes import transpose


class _Known(NamedTuple):
    pattern: CsrPattern
    watchers: list[Any]  # which remove this when an array dies


_known: dict[tuple[int, int], _Known] = {}


def _key(A: Any) -> tuple[int, int]:
    return id(A.indices), id(A.indptr)


def _twin(array: Array) -> Array:
    """The same memory. Unlike a view, it does not keep `array` alive."""
    return type(array)(array.shape, array.dtype, array.data, array.strides)


def remember(A: Any, like: CsrPattern) -> CsrPattern:
    """`like` has the same indices as A."""
    key, known = _key(A), _known
    pattern = like._with_arrays(_twin(A.indices), _twin(A.indptr))
    watchers = [weakref.ref(a, lambda _: known.pop(key, None)) for a in (A.indices, A.indptr)]
    known[key] = _Known(pattern.claimed(locate("data", A.data)[0]), watchers)
    return pattern


def forget(A: Any) -> None:
    _known.pop(_key(A), None)


def known_pattern(A: Any) -> CsrPattern | None:
    found = _known.get(_key(A))
    shape = A._swap(*A._shape_as_2d)
    is_sound = found and (found.pattern.shape, found.pattern.entries) == (shape, A.data.size)
    return found.pattern if found and is_sound else None


def stored(A: Any) -> Csr:
    """The arrays of a CSR or CSC matrix, as CSR. The first look at them waits for the GPU."""
    if (pattern := known_pattern(A)) is not None:
        return Csr(locate("data", A.data)[0], A.data, pattern)
    found = csr_array((A.data, A.indices, A.indptr), A._swap(*A._shape_as_2d))._stored()
    if found.pattern.indices is not A.indices or found.pattern.indptr is not A.indptr:
        return found  # of copies, which would miss CuPy's own writes
    return found._replace(pattern=remember(A, found.pattern))


def ours(A: Any) -> Any:
    """Any of CuPy's matrices, as a `csr_array` or `csc_array` on the same memory if it can be."""
    A = A if A.format in ("csr", "csc") else A.tocsr()
    return from_csr(stored(A), A.format == "csc", False)


def in_fortran_order(x: Array) -> Array:
    """As CuPy's blocks are. Its own `asfortranarray` calls the vendor's BLAS."""
    return x if x.flags.f_contiguous else transpose(x).T


def index_type(*operands: Any) -> np.dtype:
    """CuPy's results keep the widest of their operands' index types."""
    return np.result_type(*((A.row if A.format == "coo" else A.indices).dtype for A in operands))


def theirs(kind: Any, result: Csr, index: np.dtype, *operands: Any) -> Any:
    """A matrix of CuPy's CSR or CSC class with these arrays, which shares none with an operand."""
    _, data, pattern = result
    index = np.promote_types(index, pattern.indices.dtype)
    taken = [a.data.mem for A in operands for a in vars(A).values() if hasattr(a, "strides")]

    def own(array: Array, dtype: np.dtype) -> Array:
        return array.astype(dtype, copy=any(array.data.mem is memory for memory in taken))

    indices, indptr = (
        a.astype(index) if pattern.is_claimed else own(a, index) for a in pattern.arrays
    )
    shape = pattern.shape[:: 1 if kind.format == "csr" else -1]
    matrix = kind._from_parts(
        own(data, data.dtype), indices, indptr, shape, pattern.canonical or None
    )
    remember(matrix, pattern)
    return matrix
