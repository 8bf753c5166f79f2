"""The part of HIP that needs Python: properties, modules and launches. Importing it installs it."""

import atexit
import contextlib
import ctypes
import functools
import itertools
import math
import struct
from collections.abc import Callable, Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from .code_object import CodeObject, from_bundle
from .libraries import hip
from .machine import Function, Module
from .settings import CARD, LDS_BYTES, MOST_THREADS

INVALID_VALUE, INVALID_CONFIGURATION, INVALID_DEVICE = 1, 9, 101
NOT_FOUND, LAUNCH_FAILURE = 500, 719

last_error: BaseException | None = None  # for callers whose library drops the message

_callbacks: list[Any] = []
_observers: list[Callable[[str], None]] = []
_handles = itertools.count(1)
_modules: dict[int, Module] = {}
_functions: dict[int, Function] = {}


class HipError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _implements(name: str, *parameters: Any) -> Callable[[Callable[..., None]], None]:
    """Installs a function where native/hip/device.cpp calls it. Exceptions become HIP's errors."""

    def install(function: Callable[..., None]) -> None:
        def guarded(*arguments: Any) -> int:
            global last_error
            try:
                function(*arguments)
            except BaseException as error:  # ctypes would swallow it
                last_error = error.with_traceback(None)
                status = getattr(error, "status", LAUNCH_FAILURE)
                return hip.amdsim_fail(status, (str(error) or repr(error)).encode())
            return 0

        _callbacks.append(ctypes.CFUNCTYPE(c_int, *parameters)(guarded))
        c_void_p.in_dll(hip, f"amdsim_{name}").value = ctypes.cast(_callbacks[-1], c_void_p).value

    return install


def _observe(call: bytes) -> None:
    for observer in _observers:
        observer(call.decode())


_native_observer = ctypes.CFUNCTYPE(None, c_char_p)(_observe)


@contextlib.contextmanager
def observing(observer: Callable[[str], None]) -> Iterator[None]:
    """Calls back with the name of each launch, copy, fill, recorded event and wait for a stream."""
    slot = c_void_p.in_dll(hip, "amdsim_observer")
    _observers.append(observer)
    slot.value = ctypes.cast(_native_observer, c_void_p).value
    try:
        yield
    finally:
        _observers.remove(observer)
        slot.value = slot.value if _observers else None


@_implements("hipGetDevicePropertiesR0600", c_void_p, c_int)
def _properties(out: int, device: int) -> None:
    if device != 0:
        raise HipError(INVALID_DEVICE, "there is one device")
    memory_bytes = c_size_t()
    hip.hipMemGetInfo(byref(c_size_t()), byref(memory_bytes))
    properties = bytearray(1472)  # hipDeviceProp_t of ROCm 6 and 7
    fields: dict[str, tuple[Any, ...]] = {
        "name": (0, "256s", f"AMD {CARD.name} on amdsim".encode()),
        "totalGlobalMem": (288, "Q", memory_bytes.value),
        "sharedMemPerBlock": (296, "Q", LDS_BYTES),
        "regsPerBlock": (304, "i", 65536),
        "warpSize": (308, "i", CARD.wave),
        "maxThreadsPerBlock, maxThreadsDim": (320, "4i", *[MOST_THREADS] * 4),
        "maxGridSize": (336, "3i", 2**31 - 1, 65536, 65536),
        "major, minor": (360, "2i", *CARD.version),
        "multiProcessorCount": (388, "i", CARD.processors),
        "l2CacheSize": (616, "i", CARD.l2_bytes),
        "maxThreadsPerMultiProcessor": (624, "i", 2048),
        "gcnArchName": (1160, "256s", (CARD.name + CARD.features).encode()),
        "maxSharedMemoryPerMultiProcessor": (1416, "Q", LDS_BYTES),
    }
    for offset, layout, *values in fields.values():
        struct.pack_into(layout, properties, offset, *values)
    ctypes.memmove(out, bytes(properties), len(properties))


@_implements("hipDeviceGetAttribute", POINTER(c_int), c_int)
def _attribute(out: Any, attribute: int) -> None:
    # These are ROCm 7's numbers. CuPy's Device().attributes asks with older ones, and so is wrong
    # here as it is on a card.
    major, minor = CARD.version
    known = {23: major, 56: MOST_THREADS, 61: minor, 63: CARD.processors, 74: LDS_BYTES}
    out[0] = (known | {87: CARD.wave}).get(attribute, 0)


@_implements("hipModuleLoadData", POINTER(c_size_t), c_void_p)
def _load(out: Any, image: int) -> None:
    out[0] = handle = next(_handles)
    _modules[handle] = Module(CodeObject.at(image))


@_implements("hipModuleUnload", c_size_t)
def _unload(handle: int) -> None:
    module = _modules.pop(handle)
    for key, function in list(_functions.items()):
        if function.module is module:
            del _functions[key]


@atexit.register
def _stop_unloading() -> None:
    """CuPy's modules may outlive this one."""
    c_void_p.in_dll(hip, "amdsim_hipModuleUnload").value = None


@_implements("hipModuleGetFunction", POINTER(c_size_t), c_size_t, c_char_p)
def _get_function(out: Any, handle: int, name: bytes) -> None:
    module = _modules[handle]
    if name.decode() not in module.code.kernels:
        raise HipError(NOT_FOUND, f"no kernel {name.decode()} among {list(module.code.kernels)}")
    out[0] = key = next(_handles)
    _functions[key] = Function(module, name.decode())


@_implements("hipModuleGetGlobal", POINTER(c_size_t), POINTER(c_size_t), c_size_t, c_char_p)
def _get_global(out: Any, size: Any, handle: int, name: bytes) -> None:
    module = _modules[handle]
    if (symbol := module.code.symbols.get(name.decode())) is None:
        raise HipError(NOT_FOUND, f"no variable {name.decode()}")
    out[0] = module.address + symbol.address
    if size:
        size[0] = symbol.size


@_implements("hipFuncGetAttribute", POINTER(c_int), c_int, c_size_t)
def _function_attribute(out: Any, attribute: int, handle: int) -> None:
    function = _functions[handle]
    out[0] = {
        0: function.metadata[".max_flat_workgroup_size"],
        1: function.static_lds,
        3: function.metadata[".private_segment_fixed_size"],
        4: function.metadata[".vgpr_count"],
        8: LDS_BYTES - function.static_lds,
    }.get(attribute, 0)


def _run(function: Function, shape: Any, dynamic_lds: int, arguments: bytes) -> None:
    name, grid, block = function.name, shape[:3], shape[3:6]
    _observe(name.encode())
    if not all(0 < blocks * threads < 2**32 for blocks, threads in zip(grid, block)):
        message = f"{name}: grid {grid} x block {block} must be from 1 to 2**32 - 1"
        raise HipError(INVALID_CONFIGURATION, message)
    if CARD.version[0] >= 12 and max(grid[1:]) > 2**16:  # a wave is given 16 bits of each
        raise HipError(INVALID_CONFIGURATION, f"{name}: grid {grid} has over 65536 in y or z")
    if math.prod(block) > (bound := function.metadata[".max_flat_workgroup_size"]):
        message = f"{name}: block {block} exceeds the launch bounds of {bound} threads"
        raise HipError(INVALID_CONFIGURATION, message)
    if (lds_bytes := function.static_lds + dynamic_lds) > LDS_BYTES:
        raise HipError(INVALID_VALUE, f"{name}: {lds_bytes} bytes of LDS; the limit is {LDS_BYTES}")
    function.run(grid, block, dynamic_lds, arguments)


@_implements("launch", c_size_t, POINTER(c_uint), c_uint, POINTER(c_void_p), POINTER(c_size_t))
def _launch(handle: int, shape: Any, dynamic_lds: int, pointers: Any, extra: Any) -> None:
    function = _functions[handle]
    if extra:  # a tag and the arguments' buffer, then a tag and a pointer to its size
        arguments = ctypes.string_at(extra[1], c_size_t.from_address(extra[3]).value)
    else:
        arguments = function.gather_arguments(pointers)
    _run(function, shape, dynamic_lds, arguments)


@functools.cache
def _bundled_module(bundle: int) -> Module:
    return Module(from_bundle(bundle, CARD.name))


@functools.cache
def _bundled_function(bundle: int, name: bytes) -> Function:
    # Never in reverse: the blocks of rocPRIM's scans wait for those before them.
    return Function(_bundled_module(bundle), name.decode(), is_reversed=False)


@_implements("launch_precompiled", c_void_p, c_char_p, POINTER(c_uint), c_uint, POINTER(c_void_p))
def _launch_precompiled(bundle: int, name: bytes, shape: Any, lds: int, pointers: Any) -> None:
    function = _bundled_function(bundle, name)
    _run(function, shape, lds, function.gather_arguments(pointers))
