"""Decides where a call runs, from its arrays and from `emulate`."""

import contextlib
import functools
import importlib.util
import sys
import threading
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from .cards.overrides import Overrides
from .cards.target import Target, target_named
from .cards.tuning import KIB
from .deferring import Pending, current
from .emulator.executor import Emulator
from .emulator.host_compiler import compiler_command
from .executor import HOST, Array, Executor, Place
from .integers import as_integer

_DLPACK_GPUS = (2, 10, 13)  # CUDA, ROCm, CUDA managed memory
_NUMBERS = (int, float, complex, np.number, np.bool_)
_SMALLEST_LDS = 64 * KIB
_CUPY_TYPES: set[type] = set()  # filled once a GPU is in use; every call looks here first


class _ThreadState(threading.local):
    host: Place = HOST  # what NumPy arrays run on


_state = _ThreadState()
_overrides: Overrides | None = None  # every call hashes this, and None is quickest


@functools.cache
def gpu_module() -> ModuleType:
    from .gpu import executor

    _CUPY_TYPES.add(executor.ndarray)
    return executor


@functools.cache
def _gpu(device: int, overrides: Overrides | None) -> Executor:
    return gpu_module().Gpu(device, overrides or Overrides())


@functools.cache
def _emulator(target: Target) -> Emulator:
    return Emulator(target)


@contextlib.contextmanager
def _numpy_runs_on(place: Place) -> Iterator[None]:
    outer, _state.host = _state.host, place
    try:
        yield
    finally:
        _state.host = outer


def emulate(target: str) -> contextlib.AbstractContextManager[None]:
    """Run rocmini's kernels on NumPy arrays, planned for a GPU and executed on the CPU.

    Parameters
    ----------
    target : {"gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "sm_90"}
        The GPU to plan for.

    Returns
    -------
    context manager
        The setting nests, and belongs to the thread that enters it.

    Notes
    -----
    It needs a C++ compiler, ``$CXX`` or else ``c++``, and never touches a GPU.

    Examples
    --------
    >>> with rocmini.emulate("gfx942"):
    ...     print(rocmini.fft.rfft(np.ones(4)).real)
    [4. 0. 0.]
    """
    chosen = target_named(target)
    compiler_command()
    return _numpy_runs_on(_emulator(_overrides.applied(chosen) if _overrides else chosen))


@contextlib.contextmanager
def limit_lds(size: int) -> Iterator[None]:
    """Plan, in every thread, as if a block had at most this much LDS (CUDA's shared memory).

    Parameters
    ----------
    size : int
        In bytes, from 65536 up. Most AMD cards have 65536.

    Yields
    ------
    None
        The limit holds until the ``with`` block ends. Nothing waits for the GPU.
    """
    size = as_integer("size", size)
    if size < _SMALLEST_LDS:
        raise ValueError(f"size must be at least {_SMALLEST_LDS} bytes; got {size}")
    with overridden(lds_limit=size):
        yield


@contextlib.contextmanager
def overridden(**changes: Any) -> Iterator[None]:
    """Change these `Overrides`, in every thread. `emulate` must be entered afterwards."""
    global _overrides
    outer, _overrides = _overrides, (_overrides or Overrides())._replace(**changes)
    try:
        yield
    finally:
        _overrides = outer


def release_captures(stream: Any = None) -> None:
    """Let go of the memory and the kernels that calls captured in CUDA or HIP graphs hold.

    Parameters
    ----------
    stream : cupy.cuda.Stream, optional
        Only what was captured on this stream. The default is every stream.

    Notes
    -----
    Those graphs must never be launched again. Waits for the GPU, if anything is held.
    """
    if "cupy" in sys.modules and why_no_gpu() is None:
        gpu_module().graphs.release(stream)


def has_cupy() -> bool:
    return importlib.util.find_spec("cupy") is not None


@functools.cache
def why_no_gpu() -> str | None:
    """None if CuPy can reach a GPU."""
    if not has_cupy():
        return "CuPy is not installed"
    try:
        gpu_module().current_device()
    except Exception as error:  # a broken driver stack fails in many ways, from import onwards
        return f"CuPy cannot reach a GPU: {type(error).__name__}: {str(error).strip()}"
    return None


@functools.cache
def _warn_once_if_broken() -> None:
    if has_cupy():
        warnings.warn(f"rocmini runs on the host. {why_no_gpu()}", RuntimeWarning, stacklevel=4)


def check_device(device: Any) -> None:
    if device not in (None, "cpu", "gpu"):
        raise ValueError(f"device must be 'cpu', 'gpu' or None; got {device!r}")


def device_of(place: Place) -> str:
    """The `device=` that stands for this place."""
    return "gpu" if place.on_gpu else "cpu"


def default_place(device: str | None = None) -> Place:
    """Where new data goes: the emulator if it is on, else the GPU if there is one."""
    check_device(device)
    if device == "cpu" or _state.host is not HOST:
        return _state.host
    if (reason := why_no_gpu()) is None:
        return _gpu(gpu_module().current_device(), _overrides)
    if device == "gpu":
        raise RuntimeError(f"device='gpu' is not available. {reason}")
    _warn_once_if_broken()
    return HOST


def is_cupy(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_gpu_array(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return False
    if is_cupy(value):
        return True
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_GPUS
    return hasattr(value, "__cuda_array_interface__")


def locate(name: str, value: Any, may_wait: bool = False) -> tuple[Place, Array]:
    """An argument as a NumPy or CuPy array, and the place that computes on it.

    With `may_wait`, a fused call's `Pending` array stays so.
    """
    if type(value) is np.ndarray:
        return _state.host, value
    if type(value) in _CUPY_TYPES:
        return _gpu(value.data.device_id, _overrides), value
    if isinstance(value, Pending):
        if may_wait and current.tape is not None:
            return value._place, value
        return locate(name, value._exposed("this call"))
    if is_cupy(value):
        return _gpu(value.data.device_id, _overrides), value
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
    return _state.host, with_numbers(array) if hasattr(value, "to_numpy") else array


def _locate_tensor(name: str, tensor: Any) -> tuple[Place, Array]:
    """PyTorch keeps negation and conjugation as flags, and DLPack drops the first in silence."""
    if tensor.requires_grad:
        raise TypeError(
            f"{name} requires a gradient, which rocmini cannot give; pass {name}.detach()"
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


def beside(place: Place, owner: str, name: str, value: Any, may_wait: bool = False) -> Array:
    """An argument as an array, which must live where the argument `owner` does."""
    found, array = locate(name, value, may_wait)
    if found.on_gpu != place.on_gpu:
        on_gpu, on_host = (name, owner) if found.on_gpu else (owner, name)
        raise TypeError(
            f"{on_gpu} is on the GPU but {on_host} is on the host; move one of them, "
            "with cupy.asarray or .get()"
        )
    if found.on_gpu and found is not place:
        raise ValueError(f"{owner} is on {place.description} but {name} is on {found.description}")
    place.hold(array)
    return array
