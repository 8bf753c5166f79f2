"""Finds the backend of an argument, and makes a NumPy or CuPy array of it."""

import sys
from typing import Any

import numpy as np

from . import dispatch
from .dispatch import CUPY_TYPES, gpu, gpu_module
from .executor import Array, Backend
from .importing import scipy

_DLPACK_GPUS = (2, 10, 13)  # CUDA, ROCm, CUDA managed memory
_NUMBERS = (int, float, complex, np.number, np.bool_)


def is_cupy(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_scipy_sparse(value: Any) -> bool:
    """It does not import SciPy: if the program has not, the value cannot be one."""
    return "scipy.sparse" in sys.modules and scipy.sparse.issparse(value)


def is_gpu_array(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return False
    if is_cupy(value):
        return True
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_GPUS
    return hasattr(value, "__cuda_array_interface__")


def locate(name: str, value: Any) -> tuple[Backend, Array]:
    """An argument as a NumPy or CuPy array, and the backend that computes on it."""
    if type(value) is np.ndarray:
        return dispatch.state.host, value
    if pointer_of := CUPY_TYPES.get(type(value)):
        return gpu(pointer_of(value).device_id, dispatch.overrides), value
    if is_cupy(value):
        return gpu(value.data.device_id, dispatch.overrides), value
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise TypeError(f"{name} is a masked array, whose mask would be lost; use {name}.filled()")
    if hasattr(value, "resolve_neg"):
        return _locate_tensor(name, value)
    if is_gpu_array(value):
        return locate(name, gpu_module().borrow(value))
    if hasattr(value, "tocsr"):
        raise TypeError(f"{name} must be a dense array, and is sparse; use {name}.toarray()")
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{name} is not an array: {error}") from None
    # A pandas table whose columns differ in type gives objects.
    return dispatch.state.host, with_numbers(array) if hasattr(value, "to_numpy") else array


def _locate_tensor(name: str, tensor: Any) -> tuple[Backend, Array]:
    """PyTorch keeps negation and conjugation as flags, and DLPack drops the first in silence."""
    if tensor.requires_grad:
        raise TypeError(
            f"{name} requires a gradient, which only rocmini.torch gives; pass {name}.detach()"
        )
    if tensor.layout != sys.modules["torch"].strided:
        raise TypeError(
            f"{name} is a sparse tensor; pass {name}.to_dense(), or its parts as triplets"
        )
    tensor = tensor.resolve_conj().resolve_neg()
    if tensor.dtype == sys.modules["torch"].bfloat16:
        raise TypeError(f"{name} is bfloat16, which NumPy has no type for; pass {name}.float()")
    return locate(name, gpu_module().borrow(tensor) if tensor.is_cuda else np.asarray(tensor))


def with_numbers(array: Array) -> Array:
    """An array of objects as one of numbers, if that is what they all are."""
    if array.dtype == object and all(isinstance(item, _NUMBERS) for item in array.flat):
        return np.array(array.tolist()).reshape(array.shape)
    return array


def is_borrowed(value: Any) -> bool:
    """Whether `locate` may give a view of memory that another library owns, never to be written."""
    return not isinstance(value, np.ndarray | list | tuple) and not is_cupy(value)


def require_same_device(backend: Backend, owner: str, name: str, value: Any) -> Array:
    """An argument as an array, which must be on the same device as the argument `owner`."""
    found, array = locate(name, value)
    if found.on_gpu != backend.on_gpu:
        on_gpu, on_host = (name, owner) if found.on_gpu else (owner, name)
        raise TypeError(
            f"{on_gpu} is on the GPU but {on_host} is on the host; move one of them, "
            "with cupy.asarray or .get()"
        )
    if found.on_gpu and found is not backend:
        raise ValueError(
            f"{owner} is on {backend.description} but {name} is on {found.description}"
        )
    backend.hold(array)
    return array
