"""The executor that runs the real kernels on the CPU."""

import contextlib
import ctypes
import functools
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Array, Executor, Launch
from rocmini.runtime.profiling import record_launch
from rocmini.runtime.spec import Kernel, read_source

from .host_compiler import load_kernel, load_scheduler

_one_grid_at_a_time = threading.Lock()  # the scheduler's fibers are global


def _header(file: str) -> str:
    return f'#line 1 "{file}"\n{read_source(f"runtime/emulator/kernels/{file}")}\n'


@functools.cache
def _run_grid() -> Any:
    run = load_scheduler(_header("machine.h") + _header("scheduler.cpp")).run_grid
    run.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_uint] * 4
    run.restype = ctypes.c_char_p
    return run


def _build(kernel: Kernel) -> tuple[Any, list[int]]:
    """A kernel's entry point, and the size of each of its parameters."""
    source = _header("machine.h") + _header("emulated.h") + kernel.source()
    library = load_kernel(f"{source}\nEMULATOR_ENTRY({kernel.name})\n")
    # Not as attributes, which would make a cycle and keep the library loaded.
    argument_sizes = library["emulator_argument_sizes"]
    argument_sizes.restype = ctypes.POINTER(ctypes.c_int)
    sizes = argument_sizes()
    return library["emulator_entry"], sizes[1 : 1 + sizes[0]]


def _packed(argument: Any) -> np.ndarray:
    """An argument's bytes, packed by its own type as CuPy does."""
    if argument is None:
        return np.array(0, np.uintp)
    if isinstance(argument, np.ndarray):
        return np.array(argument.ctypes.data, np.uintp)
    return np.asarray(argument)


class Emulator(Executor):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.description = f"the emulator, as {target.name} (wave {target.wave})"
        self._begun: dict[Kernel, Future[Any]] = {}

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        array = np.empty(shape, dtype)
        array.reshape(-1).view(np.uint8).fill(0xFF)  # NaN, so that unwritten items show
        return array

    def _keep(self, array: Array) -> Array:
        return np.ascontiguousarray(array)

    def _compile_beside(self, kernels: list[Kernel]) -> None:
        # A pool takes no work once the main thread has ended.
        with contextlib.suppress(RuntimeError):
            threads = ThreadPoolExecutor()
            self._begun |= {k: threads.submit(_build, k) for k in kernels if k not in self._loaded}
            threads.shutdown(wait=False)

    def _compile(self, kernel: Kernel) -> Launch:
        run_grid, begun = _run_grid(), self._begun.pop(kernel, None)
        entry, sizes = begun.result() if begun else _build(kernel)

        def launch(blocks: int, arguments: tuple[Any, ...]) -> None:
            packed = [_packed(argument) for argument in arguments]
            if (given := [value.nbytes for value in packed]) != sizes:
                raise RuntimeError(f"{kernel.name} takes arguments of {sizes} bytes; got {given}")
            pointers = (ctypes.c_void_p * len(packed))(*(value.ctypes.data for value in packed))
            with _one_grid_at_a_time:
                start = time.perf_counter()
                fault = run_grid(
                    entry, pointers, blocks, kernel.threads, self.target.wave, kernel.lds_bytes
                )
                seconds = time.perf_counter() - start
            record_launch(kernel.name, lambda: seconds)
            if fault:
                raise RuntimeError(f"{kernel.name}: {fault.decode()}")

        return launch
