"""CuPy's sparse matrices, seen as rocmini's without a copy."""

from typing import Any

import numpy as np

from rocmini.runtime.executor import Array
from rocmini.sparse._storage.ownership import Indices

from .matrix import class_for

_INDEX_TYPES = {np.dtype(np.int32): 2**31, np.dtype(np.int64): 2**63}  # with their limits


def index_arrays(A: Any) -> tuple[Array, Array]:
    return (A.row, A.col) if A.format == "coo" else (A.indices, A.indptr)


def live(A: Any) -> Any:
    """CuPy's CSR, CSC or COO matrix as rocmini's, on the same arrays. It does not look at them."""
    format, data, shape = A.format, A.data, A._shape_as_2d
    first, second = arrays = index_arrays(A)
    indices, flipped = Indices(None, arrays, True), format == "csc"
    indices.are_conformed = indices.were_checked = (
        first.dtype == second.dtype
        and max(data.size, *shape) < _INDEX_TYPES.get(first.dtype, 0)
        and first.shape == data.shape
        and second.shape == ((data.size if format == "coo" else shape[flipped] + 1),)
        and first.strides == second.strides == (first.itemsize,)
        and first.data.device_id == second.data.device_id == data.data.device_id
    )
    return class_for(format, False)._on(data, indices, shape, flipped)
