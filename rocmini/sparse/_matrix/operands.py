"""Classifies the operands of methods and builders, and finds their backend."""

from typing import Any

import numpy as np

from rocmini.runtime.arrays import readable
from rocmini.runtime.dispatch import default_backend, device_of, gpu_module
from rocmini.runtime.executor import Array, Backend
from rocmini.runtime.locating import is_gpu_array, is_scipy_sparse, locate, require_same_device
from rocmini.sparse._storage.ownership import Indices

from .assembly import destination, is_cupy_sparse, to_backend
from .host_formats import HostFormat
from .matrix import SparseMatrix, class_for
from .snapshot import Snapshot

_INDEX_TYPES = {np.dtype(np.int32): 2**31, np.dtype(np.int64): 2**63}  # with their limits


def is_any_sparse(value: Any) -> bool:
    is_ours = isinstance(value, SparseMatrix | HostFormat)
    return is_ours or is_scipy_sparse(value) or is_cupy_sparse(value)


def is_array_class(value: Any) -> bool:
    """Whether it is a sparse `*_array` of rocmini, SciPy or CuPy."""
    if isinstance(value, SparseMatrix | HostFormat):
        return not value._is_matrix
    return any(kind.__name__ == "sparray" for kind in type(value).__mro__)


def is_scalar(value: Any) -> bool:
    if isinstance(value, int | float | complex | np.number | np.bool_):
        return True
    return getattr(value, "ndim", None) == 0


def as_matrix(backend: Backend, value: Any) -> Any:
    """Any library's matrix, or a dense array, as rocmini's on `backend`. It may share values."""
    if isinstance(value, SparseMatrix):
        return value._frozen()._to_backend(backend)
    if not is_any_sparse(value):
        dense = locate("a block", value)[1]
        return class_for("coo", dense.ndim == 0)(dense, device=device_of(backend))
    format = "coo" if value.ndim == 1 else value.format if value.format in ("csc", "coo") else "csr"
    return class_for(format, not is_array_class(value))(value, device=device_of(backend))._frozen()


def index_arrays(A: Any) -> tuple[Array, Array]:
    return (A.row, A.col) if A.format == "coo" else (A.indices, A.indptr)


def live(A: Any) -> Any:
    """CuPy's CSR, CSC or COO matrix as rocmini's, on the same arrays. It checks no index."""
    format, data, shape = A.format, A.data, (1, *A.shape)[-2:]
    first, second = arrays = index_arrays(A)
    pointer_of = gpu_module().pointer_of
    indices, flipped = Indices(None, arrays, True), format == "csc"
    indices.are_conformed = indices.were_checked = (
        first.dtype == second.dtype
        and max(data.size, *shape) < _INDEX_TYPES.get(first.dtype, 0)
        and first.shape == data.shape
        and second.shape == ((data.size if format == "coo" else shape[flipped] + 1),)
        and first.strides == second.strides == (first.itemsize,)
        and pointer_of(first).device_id
        == pointer_of(second).device_id
        == pointer_of(data).device_id
    )
    return class_for(format, False)._on(data, indices, shape, flipped)


def for_products(value: Any, device: str) -> Any:
    """What a constructor takes, as a `csr_array` with the same products."""
    format = "coo" if getattr(value, "format", None) == "coo" else "csr"
    return class_for(format, False)(value, device=device)._for_products()


def _resident(value: Any) -> Any:
    """An array on `value`'s device. None for numbers, lists, LIL and DOK, which suit any."""
    if isinstance(value, HostFormat):
        return None
    if isinstance(value, SparseMatrix) or is_cupy_sparse(value):
        return value.data
    if is_scipy_sparse(value):
        return np.empty(0)
    return value if is_gpu_array(value) or getattr(value, "ndim", 0) > 0 else None


def operand(backend: Backend, name: str, value: Any) -> Any:
    """A number, or a 0-d, dense or sparse array on `backend`; otherwise NotImplemented."""
    if isinstance(value, int | float | complex | np.number | np.bool_):
        return value
    value = value.tocsr() if isinstance(value, Snapshot) else value
    if (resident := _resident(value)) is not None:
        require_same_device(backend, "A", name, resident)
    if is_any_sparse(value):
        return as_matrix(backend, value)
    found, array = locate(name, value)
    if array.dtype.kind not in "biufc":
        return NotImplemented
    if found.on_gpu:
        return readable(backend, array)
    return array[()] if array.ndim == 0 else to_backend(backend, name, array)


def common_backend(device: str | None, operands: dict[str, Any]) -> Backend:
    """A builder's backend: that of `device` if it is given, or else that of the operands.

    NumPy and SciPy operands alone follow the constructors' rule.
    """
    residents = {name: _resident(value) for name, value in operands.items()}
    residents = {name: array for name, array in residents.items() if array is not None}
    if device is not None:
        return destination(device, *residents.values())
    for owner, array in residents.items():
        if is_gpu_array(array) or isinstance(operands[owner], SparseMatrix):
            backend = locate(owner, array)[0]
            for name, other in residents.items():
                require_same_device(backend, owner, name, other)
            return backend
    return default_backend()
