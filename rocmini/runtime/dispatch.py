"""Decides where a call runs, and holds the settings that change it."""

import contextlib
import functools
import importlib.util
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from .cards.overrides import Overrides
from .cards.target import Target, target_named
from .cards.tuning import KIB
from .executor import HOST, Backend, Executor
from .integers import as_integer

_SMALLEST_LDS = 64 * KIB
# CuPy's array type and its pointer's getter, once a GPU is in use. Every call looks here first.
CUPY_TYPES: dict[type, Callable[[Any], Any]] = {}


class _ThreadState(threading.local):
    host: Backend = HOST  # what NumPy arrays run on


state = _ThreadState()
overrides: Overrides | None = None  # every call hashes this, and None is quickest


@functools.cache
def gpu_module() -> ModuleType:
    from .gpu import executor

    CUPY_TYPES[executor.ndarray] = executor.pointer_of
    return executor


@functools.cache
def gpu(device: int, overrides: Overrides | None) -> Executor:
    return gpu_module().Gpu(device, overrides or Overrides())


@functools.cache
def _emulator(target: Target) -> Executor:
    from .emulator.executor import Emulator

    return Emulator(target)


@contextlib.contextmanager
def _numpy_runs_on(backend: Backend) -> Iterator[None]:
    outer, state.host = state.host, backend
    try:
        yield
    finally:
        state.host = outer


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
    from .emulator.host_compiler import compiler_command  # which a GPU's start is spared

    chosen = target_named(target)
    compiler_command()
    return _numpy_runs_on(_emulator(overrides.applied(chosen) if overrides else chosen))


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
        The limit holds until the ``with`` block ends.
    """
    size = as_integer("size", size)
    if size < _SMALLEST_LDS:
        raise ValueError(f"size must be at least {_SMALLEST_LDS} bytes; got {size}")
    with overridden(lds_limit=size):
        yield


@contextlib.contextmanager
def overridden(**changes: Any) -> Iterator[None]:
    """Change these `Overrides`, in every thread. `emulate` must be entered afterwards."""
    global overrides
    outer, overrides = overrides, (overrides or Overrides())._replace(**changes)
    try:
        yield
    finally:
        overrides = outer


def release_captures(stream: Any = None) -> None:
    """Let go of the memory and the kernels that calls captured in CUDA or HIP graphs hold.

    Parameters
    ----------
    stream : cupy.cuda.Stream, optional
        Only what was captured on this stream. The default is every stream.

    Notes
    -----
    Those graphs must never be launched again. It synchronizes, if anything is held.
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


def device_of(backend: Backend) -> str:
    """The `device=` that stands for this backend."""
    return "gpu" if backend.on_gpu else "cpu"


def default_backend(device: str | None = None) -> Backend:
    """Where new data goes: the emulator if it is on, else the GPU if there is one."""
    check_device(device)
    if device == "cpu" or state.host is not HOST:
        return state.host
    if (reason := why_no_gpu()) is None:
        return gpu(gpu_module().current_device(), overrides)
    if device == "gpu":
        raise RuntimeError(f"device='gpu' is not available. {reason}")
    _warn_once_if_broken()
    return HOST


default_place = default_backend  # its name in the manual of 0.1.0
