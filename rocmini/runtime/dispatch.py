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

from .emulator.executor import Emulator
from .emulator.host_compiler import compiler_command
from .executor import HOST, Array, Executor, Place
from .integers import as_integer
from .target import KIB, Target, target_named

_DLPACK_GPUS = (2, 10, 13)  # CUDA, ROCm, CUDA managed memory
_SMALLEST_LDS = 64 * KIB


class _ThreadState(threading.local):
    host: Place = HOST  # what NumPy arrays run on


_state = _ThreadState()
_lds_limit: int | None = None


@functools.cache
def gpu_module() -> ModuleType:
    from .gpu import executor

    return executor


@functools.cache
def _gpu(device: int, lds_limit: int | None) -> Executor:
    return gpu_module().Gpu(device, lds_limit)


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
    """Run rocmini's kernels on NumPy arrays, planned for `target` and executed on the CPU.

    `target` is gfx90a, gfx942, gfx950, gfx1100, gfx1201 or sm_90. The setting nests and belongs to
    the calling thread. It needs a C++ compiler: `$CXX`, else `c++`.
    """
    chosen = target_named(target)
    compiler_command()
    return _numpy_runs_on(_emulator(chosen.limited_to(_lds_limit) if _lds_limit else chosen))


@contextlib.contextmanager
def limit_lds(size: int) -> Iterator[None]:
    """Plan, in every thread, as if a block had at most `size` bytes of LDS. AMD has 65536."""
    global _lds_limit
    size = as_integer("size", size)
    if size < _SMALLEST_LDS:
        raise ValueError(f"size must be at least {_SMALLEST_LDS} bytes; got {size}")
    outer, _lds_limit = _lds_limit, size
    try:
        yield
    finally:
        _lds_limit = outer


@functools.cache
def why_no_gpu() -> str | None:
    """None if CuPy can reach a GPU."""
    if importlib.util.find_spec("cupy") is None:
        return "CuPy is not installed"
    try:
        gpu_module().current_device()
    except Exception as error:  # a broken driver stack fails in many ways, from import onwards
        return f"CuPy cannot reach a GPU: {type(error).__name__}: {str(error).strip()}"
    return None


@functools.cache
def _warn_once_if_broken() -> None:
    if importlib.util.find_spec("cupy") is not None:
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
        return _gpu(gpu_module().current_device(), _lds_limit)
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


def locate(name: str, value: Any) -> tuple[Place, Array]:
    """An argument as a NumPy or CuPy array, and the place that computes on it."""
    if is_cupy(value):
        return _gpu(value.data.device_id, _lds_limit), value
    if is_gpu_array(value):
        return locate(name, gpu_module().borrow(value))
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be lost; use {name}.filled()")
    try:
        return _state.host, np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None


def beside(place: Place, owner: str, name: str, value: Any) -> Array:
    """An argument as an array, which must live where the argument `owner` does."""
    found, array = locate(name, value)
    if found.on_gpu != place.on_gpu:
        on_gpu, on_host = (name, owner) if found.on_gpu else (owner, name)
        raise TypeError(
            f"{on_gpu} is on the GPU but {on_host} is on the host; move one of them, "
            "with cupy.asarray or .get()"
        )
    if found.on_gpu and found is not place:
        raise ValueError(f"{owner} is on {place.description} but {name} is on {found.description}")
    return array
