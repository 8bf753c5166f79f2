"""The executor for one GPU."""

import contextlib
import functools
import importlib
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver
from cupy.cuda.runtime import getDevice

from rocmini.runtime.cards.devices import device_target
from rocmini.runtime.cards.overrides import Overrides
from rocmini.runtime.cards.tuning import KIB
from rocmini.runtime.cards.tuning_file import tuned
from rocmini.runtime.compiling.compiler import Compiler
from rocmini.runtime.compiling.workers import worker_count
from rocmini.runtime.executor import NO_CHANGE, Array, Executor, Launch
from rocmini.runtime.profiling import ACTIVE, compiling, record_launch
from rocmini.runtime.spec import Kernel, Step, Table, kernels_in
from rocmini.runtime.waiting import FIRST_CALL, READS_BACK, before_waiting

from . import graphs
from .graphs import OPEN, is_capturing
from .guests import as_guest as as_guest
from .toolchain import compiler_for

ndarray = cupy.ndarray
# `rocmini.switch.exports` watches `ndarray`. Its base class gives the same without that cost.
_BASE = ndarray.__base__
pointer_of, _new, _initialize = _BASE.data.__get__, _BASE.__new__, _BASE._init
IS_HIP = cupy.cuda.runtime.is_hip
# For a RawKernel. hiprtc 6.3 puts a random id into each build, which defeats CuPy's disk cache.
_OPTIONS = ("-std=c++17", "-fuse-cuid=none") if IS_HIP else ("-std=c++17",)
_DEFAULT_CUDA_LDS = 48 * KIB


def array_at(pointer: Any, shape: Any, dtype: Any, strides: Any = None) -> Array:
    _initialize(array := _new(ndarray), shape, dtype, pointer, strides)
    return array


def current_device() -> int:
    """The current device's number. Raises CuPy's own error if there is no GPU to reach."""
    if cupy.cuda.runtime.getDeviceCount() == 0:
        raise RuntimeError("no device was found")
    return getDevice()


def borrow(array: Any) -> Array:
    """Another library's GPU array as a CuPy array, without a copy."""
    before_waiting("it synchronizes with another library's array; pass cupy.from_dlpack of it")
    borrowed = cupy.from_dlpack(array) if hasattr(array, "__dlpack__") else cupy.asarray(array)
    # Both protocols order our stream after the owner's. The owner knows nothing of ours, though,
    # and may write or reuse the memory once it has it back.
    stream = cupy.cuda.get_current_stream(borrowed.data.device_id)
    weakref.finalize(borrowed, lambda owner: stream.synchronize(), array).atexit = False
    return borrowed


def peer(name: str) -> Any:
    """CuPy's `scipy.fft`, `scipy.sparse` or its `linalg`, which rocmini's own work never calls."""
    return importlib.import_module(f"cupyx.scipy.{name}")


class _Stopwatch:
    """Poses as the current stream in one launch, and times it.

    CuPy compiles an ElementwiseKernel in its first call, and only then asks for the stream.
    """

    def __init__(self, name: str, launch: Callable[..., Any], *arguments: Any) -> None:
        self._start, self._end, self._has_started = cupy.cuda.Event(), cupy.cuda.Event(), False
        launch(*arguments, stream=self)
        if self._has_started:
            self._end.record()
            record_launch(name, functools.partial(_seconds_between, self._start, self._end))

    @property
    def ptr(self) -> int:
        if not self._has_started:
            self._start.record()
            self._has_started = True
        return cupy.cuda.get_current_stream().ptr


def _seconds_between(start: Any, end: Any) -> float:
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) / 1e3


def _watched(name: str, launch: Callable[..., Any], *arguments: Any) -> None:
    """A launch while something is profiled or captured, in this thread or another."""
    if is_capturing():
        graphs.hold(launch, *arguments)
    elif ACTIVE:
        _Stopwatch(name, launch, *arguments)
        return
    launch(*arguments)


class Gpu(Executor):
    """One device. Work goes to the stream that is current at each call."""

    xp = cupy
    on_gpu = True

    def __init__(self, device: int, overrides: Overrides) -> None:
        # Device().attributes would be shorter, but its numbers are wrong on HIP.
        properties = cupy.cuda.runtime.getDeviceProperties(device)
        self.card = target = device_target(properties, IS_HIP)  # with the shipped tuning
        super().__init__(overrides.applied(target if overrides.tuning else tuned(target)))
        self.device, self._properties = device, properties
        self._named = functools.lru_cache(1024)(self._name)
        self._cupy_kernels: dict[tuple[Any, ...], Any] = {}
        self.description = f"GPU {device}: {properties['name'].decode()} ({target.name})"

    def scope(self) -> Any:
        if is_capturing(self.device):
            raise graphs.refusal(READS_BACK)
        return NO_CHANGE if getDevice() == self.device else cupy.cuda.Device(self.device)

    def capturable(self, *operands: Any) -> Any:
        if is_capturing(self.device):
            return graphs.capturing(self.device, operands)
        return NO_CHANGE if getDevice() == self.device else cupy.cuda.Device(self.device)

    def hold(self, *things: Any) -> None:
        if OPEN and is_capturing():
            graphs.hold(*things)

    def is_ready(self, value: Any, shape: tuple[int], dtype: np.dtype) -> bool:
        if type(value) is not ndarray or value.shape != shape or value.dtype != dtype:
            return False
        memory, is_contiguous = pointer_of(value), value.strides == (dtype.itemsize,)
        is_here = memory.device_id == self.device == getDevice()
        is_aligned = memory.ptr % dtype.itemsize == 0
        return is_here and is_contiguous and is_aligned and not is_capturing(self.device)

    def is_held(self, thing: Any) -> bool:
        return graphs.is_held(thing)

    def is_capturing(self) -> bool:
        return is_capturing(self.device)

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        _initialize(array := _new(ndarray), shape, dtype)
        return array

    def upload(self, array: np.ndarray) -> Array:
        before_waiting("it copies an array from the host")
        return cupy.asarray(array)

    def upload_small(self, array: np.ndarray) -> Array:
        before_waiting("it copies an array from the host")
        # The runtime has read memory that is not pinned by the time the call returns.
        unpinned, result = array.copy(), self.empty(array.shape, array.dtype)
        pointer_of(result).copy_from_host_async(unpinned.ctypes.data, array.nbytes)
        return result

    def download(self, array: Array) -> np.ndarray:
        before_waiting()
        return array.get()

    def address(self, array: Array) -> int:
        return pointer_of(array).ptr

    def copied(self, array: Array) -> Array:
        if not array.flags.c_contiguous:
            return array.copy()
        copy = ndarray(array.shape, array.dtype)
        pointer_of(copy).copy_from_device_async(pointer_of(array), array.nbytes)
        return copy

    def aligned_copy(self, array: Array) -> Array:
        # As bytes, since CuPy's own copy would also fault on a misaligned item.
        items = ndarray((*array.shape, array.itemsize), np.uint8, array.data, (*array.strides, 1))
        return items.copy().view(array.dtype).reshape(array.shape)

    def synchronize(self) -> None:
        before_waiting()
        cupy.cuda.get_current_stream().synchronize()

    def has_room_for(self, size: int) -> bool:
        pool = cupy.get_default_memory_pool()
        if pool.get_limit() and pool.used_bytes() + size > pool.get_limit():
            return False
        missing = size - pool.free_bytes()
        return missing <= 0 or missing <= cupy.cuda.runtime.memGetInfo()[0]

    def table(self, table: Table) -> Array:
        if table not in self._tables:
            before_waiting(FIRST_CALL)
        return super().table(table)

    def _keep(self, array: Array) -> Array:
        # Outside the pool, which would reuse a dropped table while another stream reads it.
        try:
            memory = cupy.cuda.MemoryPointer(cupy.cuda.Memory(array.nbytes), 0)
        except cupy.cuda.runtime.CUDARuntimeError:
            cupy.empty(array.nbytes, np.uint8)  # raises CuPy's own error unless the pool has room
            cupy.get_default_memory_pool().free_all_blocks()
            memory = cupy.cuda.MemoryPointer(cupy.cuda.Memory(array.nbytes), 0)
        kept = ndarray(array.shape, array.dtype, memory)
        cupy.copyto(kept, cupy.asarray(array))
        self.synchronize()
        return kept

    def _lds_request(self, kernel: Kernel) -> int:
        """The crowded model asks for more LDS, to match the occupancy of an AMD compute unit."""
        card, pretended = self.card, self.target.unit_lds_bytes
        if pretended == card.unit_lds_bytes:
            return kernel.lds_bytes
        reserved = 0 if IS_HIP else card.unit_lds_bytes - card.lds_bytes  # CUDA's, in each block
        scaled = kernel.lds_bytes * card.unit_lds_bytes // pretended - reserved
        return min(max(kernel.lds_bytes, scaled), card.lds_bytes)

    @functools.cached_property
    def _compiler(self) -> Compiler:
        return compiler_for(self._properties)

    def compile_ahead(self, plan: Callable[..., Iterable[Kernel | Step]], *problem: Any) -> None:
        self._named(plan, *problem)

    def _name(self, plan: Callable[..., Iterable[Kernel | Step]], *problem: Any) -> None:
        if worker_count():
            self._compile_beside(kernels_in(plan(*problem, self.target)))

    def _compile_beside(self, kernels: list[Kernel]) -> None:
        for kernel in kernels:
            if kernel not in self._loaded and not kernel.is_raw:
                self._compiler.begin(kernel)

    def _function(self, kernel: Kernel) -> Any:
        """If the runtime refuses our binary, CuPy compiles the kernel in its own way, or raises."""
        if not kernel.is_raw:
            with contextlib.suppress(driver.CUDADriverError):
                (module := cupy.cuda.Module()).load(self._compiler.binary(kernel))
                return module.get_function(kernel.name)
        return cupy.RawKernel(kernel.source(), kernel.name, _OPTIONS).kernel

    def _compile(self, kernel: Kernel) -> Launch:
        before_waiting(FIRST_CALL)
        function = self._function(kernel)
        lds_bytes, block = self._lds_request(kernel), (kernel.threads,)
        if lds_bytes > _DEFAULT_CUDA_LDS and not IS_HIP:
            attribute = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            allowed = driver.funcGetAttribute(attribute, function.ptr)  # for another executor
            driver.funcSetAttribute(function.ptr, attribute, max(allowed, lds_bytes))

        def launch(blocks: int, arguments: tuple[Any, ...]) -> None:
            if ACTIVE or OPEN:
                _watched(kernel.name, function, (blocks,), block, arguments, lds_bytes)
            else:
                function((blocks,), block, arguments, lds_bytes)

        # For a caller that must run no Python between one launch and the next.
        launch.native = kernel.name, function, block, lds_bytes  # type: ignore[attr-defined]
        return launch

    def timed(self, name: str, call: tuple[Any, ...], stream: Any) -> list[tuple[Any, ...]]:
        """A launch, as a function with its arguments, between the calls that profile it."""
        if is_capturing():
            return [call]
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        timing = functools.partial(_seconds_between, start, end)
        return [(start.record, stream), call, (end.record, stream), (record_launch, name, timing)]

    def launch_cupy_kernel(self, kernel: Any, arguments: tuple[Any, ...]) -> None:
        key = kernel, *[a.dtype if type(a) is ndarray else type(a) for a in arguments]
        made = self._cupy_kernels.get(key)
        if made is None:
            before_waiting(FIRST_CALL)
            with compiling(kernel.name):
                _watched(kernel.name, made := kernel.for_cupy(cupy, arguments), *arguments)
            self._cupy_kernels[key] = made
        elif ACTIVE or OPEN:
            _watched(kernel.name, made, *arguments)
        else:
            made(*arguments)
