"""The executor that runs kernels through CuPy. No other module imports CuPy."""

import functools
import importlib
import weakref
from typing import Any

import cupy
import numpy as np

from .executor import NO_CHANGE, Array, Executor, Launch
from .snippet import Elementwise, Reduction
from .spec import Kernel
from .target import KIB, Target

ndarray = cupy.ndarray
IS_HIP = cupy.cuda.runtime.is_hip
# hiprtc 6.3 puts a random id into each build, which defeats CuPy's disk cache.
_OPTIONS = ("-std=c++17", "-fuse-cuid=none") if IS_HIP else ("-std=c++17",)
_DEFAULT_CUDA_LDS = 48 * KIB


def current_device() -> int:
    """The current device's number. Raises CuPy's own error if there is no GPU to reach."""
    if cupy.cuda.runtime.getDeviceCount() == 0:
        raise RuntimeError("no device was found")
    return cupy.cuda.runtime.getDevice()


def borrow(array: Any) -> Array:
    """Another library's GPU array as a CuPy array, without a copy."""
    borrowed = cupy.from_dlpack(array) if hasattr(array, "__dlpack__") else cupy.asarray(array)
    # Both protocols order our stream after the owner's. The owner knows nothing of ours, though,
    # and may write or reuse the memory once it has it back.
    stream = cupy.cuda.get_current_stream(borrowed.data.device_id)
    weakref.finalize(borrowed, lambda owner: stream.synchronize(), array).atexit = False
    return borrowed


def peer(name: str) -> Any:
    """CuPy's `scipy.fft`, `scipy.sparse` or its `linalg`, which rocmini's own work never calls."""
    return importlib.import_module(f"cupyx.scipy.{name}")


def _target(properties: dict[str, Any]) -> Target:
    if IS_HIP:
        name = properties["gcnArchName"].decode().partition(":")[0]
        lds_bytes = properties["sharedMemPerBlock"]
    else:
        name = f"sm_{properties['major']}{properties['minor']}"
        lds_bytes = properties["sharedMemPerBlockOptin"]
    return Target(name, properties["warpSize"], lds_bytes, properties["multiProcessorCount"])


@functools.cache
def _elementwise_kernel(snippet: Elementwise, scalar_dtypes: tuple[np.dtype | None, ...]) -> Any:
    # CuPy takes a type letter from arrays only, so scalars get their types spelled out.
    inputs = ", ".join(
        text if dtype is None else f"{dtype.name} {parameter.name}"
        for text, parameter, dtype in zip(
            snippet.inputs.split(","), snippet.parameters, scalar_dtypes
        )
    )
    return cupy.ElementwiseKernel(inputs, snippet.outputs, snippet.body, snippet.name)


@functools.cache
def _reduction_kernel(snippet: Reduction) -> Any:
    return cupy.ReductionKernel(
        snippet.inputs,
        snippet.outputs,
        snippet.mapped,
        snippet.combined,
        snippet.finish,
        snippet.identity,
        snippet.name,
        reduce_type=snippet.accumulator,
    )


class Gpu(Executor):
    """One device. Work goes to the stream that is current at each call."""

    xp = cupy
    on_gpu = True

    def __init__(self, device: int, lds_limit: int | None) -> None:
        # Device().attributes would be shorter, but its numbers are wrong on HIP.
        properties = cupy.cuda.runtime.getDeviceProperties(device)
        target = _target(properties)
        super().__init__(target.limited_to(lds_limit) if lds_limit else target)
        self.device = device
        self.description = f"GPU {device}: {properties['name'].decode()} ({target.name})"

    def scope(self) -> Any:
        is_current = cupy.cuda.runtime.getDevice() == self.device
        return NO_CHANGE if is_current else cupy.cuda.Device(self.device)

    def is_ready(self, value: Any, shape: tuple[int, ...], dtype: np.dtype) -> bool:
        if type(value) is not ndarray or value.shape != shape or value.dtype != dtype:
            return False
        memory, is_contiguous = value.data, value.flags.c_contiguous
        is_here = memory.device_id == self.device == cupy.cuda.runtime.getDevice()
        return is_here and is_contiguous and memory.ptr % dtype.itemsize == 0

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        return ndarray(shape, dtype)

    def upload(self, array: np.ndarray) -> Array:
        return cupy.asarray(array)

    def download(self, array: Array) -> np.ndarray:
        return array.get()

    def address(self, array: Array) -> int:
        return array.data.ptr

    def aligned_copy(self, array: Array) -> Array:
        # As bytes, since CuPy's own copy would also fault on a misaligned item.
        items = ndarray((*array.shape, array.itemsize), np.uint8, array.data, (*array.strides, 1))
        return items.copy().view(array.dtype).reshape(array.shape)

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def has_room_for(self, size: int) -> bool:
        pool = cupy.get_default_memory_pool()
        if pool.get_limit() and pool.used_bytes() + size > pool.get_limit():
            return False
        missing = size - pool.free_bytes()
        return missing <= 0 or missing <= cupy.cuda.runtime.memGetInfo()[0]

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

    def _compile(self, kernel: Kernel) -> Launch:
        raw = cupy.RawKernel(kernel.source(), kernel.name, _OPTIONS)
        lds_bytes, block = kernel.lds_bytes, (kernel.threads,)
        if lds_bytes > _DEFAULT_CUDA_LDS and not IS_HIP:
            raw.max_dynamic_shared_size_bytes = lds_bytes
        function = raw.kernel

        def launch(blocks: int, arguments: tuple[Any, ...]) -> None:
            function((blocks,), block, arguments, lds_bytes)

        return launch

    def elementwise(self, snippet: Elementwise, *arguments: Any) -> None:
        scalar_dtypes = tuple([None if isinstance(a, ndarray) else a.dtype for a in arguments])
        _elementwise_kernel(snippet, scalar_dtypes)(*arguments)

    def reduce(self, snippet: Reduction, *arguments: Array) -> None:
        _reduction_kernel(snippet)(*arguments, axis=0)
