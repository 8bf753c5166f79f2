"""Notes which of CuPy's allocations other code can reach, from when rocmini and CuPy are imported.

Another library uses an address without telling CuPy, so work on such memory is never postponed.
The notes must begin before the first fused call, since the address may have been taken by then.
So must the watch on the runtime's waits, which a program may import by name.
"""

import contextlib
import functools
import gc
import opcode
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

_TRUSTED_CALLERS = "cupy.", "cupyx.", "rocmini."  # which use an address at once, and keep none
_OWN_MEMORY = "Memory", "MemoryAsync", "CFunctionAllocatorMemory", "PythonFunctionAllocatorMemory"
_WAITS = "deviceSynchronize streamSynchronize streamQuery eventRecord streamBeginCapture"
_WAITS += " memcpy memcpyAsync memset memsetAsync"
_ATTRIBUTE_OPCODES = {opcode.opmap[name] for name in ("LOAD_ATTR", "STORE_ATTR")}


class _Notes:
    is_watching = False
    has_streams = False  # whether the program has made a stream
    has_peers = False  # whether it has given an array to another library, or uses one's stream

    def __init__(self) -> None:
        self.flush: Callable[..., object] = str  # the tape's, once there is one
        self.hand_over: Callable[[str], object] = str
        self.before_allocating: Callable[[Any, Any], None] | None = None
        self.unpooled: set[int] = set()  # exported addresses, of memory that takes no attribute


NOTES = _Notes()


def is_private(memory: Any) -> bool:
    """Whether nothing but CuPy's own calls can read or write an allocation."""
    if (identity := getattr(memory, "identity", None)) is not None:
        return identity in _OWN_MEMORY and not hasattr(memory, "is_exported")
    return type(memory).__name__ in _OWN_MEMORY and memory.ptr not in NOTES.unpooled


def _mark(memory: Any) -> None:
    if hasattr(memory, "__dict__"):
        memory.is_exported = True
    elif is_private(memory):
        NOTES.unpooled.add(memory.ptr)


def _export(memory: Any, cause: str, is_ordered: bool = False) -> None:
    is_news = is_private(memory) and not is_ordered
    _mark(memory)
    (NOTES.hand_over if is_news else NOTES.flush)(cause)


def _is_trusted(frame: Any) -> bool:
    return frame and frame.f_globals.get("__name__", "").startswith(_TRUSTED_CALLERS)


def _is_at_attribute(frame: Any) -> bool:
    """As in `z.real`, which CuPy makes from a pointer."""
    return frame and frame.f_code.co_code[frame.f_lasti] in _ATTRIBUTE_OPCODES


def _vouched_for(plain: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled code has no frame, so its caller would seem to take the address of its result."""

    @functools.wraps(plain)
    def method(*arguments: Any, **options: Any) -> Any:
        return plain(*arguments, **options)

    return method


def waiting(plain: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(plain)
    def function(*arguments: Any, **options: Any) -> Any:
        NOTES.flush("the program waits for the GPU")
        return plain(*arguments, **options)

    return function


def watch(cupy: ModuleType) -> None:
    """With a CuPy that lacks these names, fusion later says that it cannot run."""
    if not NOTES.is_watching:
        with contextlib.suppress(AttributeError):
            _watch(cupy)


def _watch(cupy: ModuleType) -> None:
    array_type, stream_type = cupy.ndarray, cupy.cuda.stream._BaseStream
    pointer_of, set_up = array_type.__base__.data.__get__, array_type._init

    def data(array: Any) -> Any:
        pointer = pointer_of(array)
        if _is_trusted(sys._getframe().f_back):
            NOTES.flush()
        else:
            _export(pointer.mem, "an array's address is taken")
        return pointer

    def exporting(plain: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(plain)
        def export(array: Any, *arguments: Any, **options: Any) -> Any:
            NOTES.has_peers = True
            is_ordered = options.get("stream") not in (None, -1)  # by DLPack's protocol
            _export(pointer_of(array).mem, "an array is given to another library", is_ordered)
            return plain(array, *arguments, **options)

        return export

    def initialize_array(
        array: Any, shape: Any, dtype: Any = float, memptr: Any = None, *more: Any, **options: Any
    ) -> None:
        if memptr is None:
            if NOTES.before_allocating:
                NOTES.before_allocating(shape, dtype)
        elif not _is_at_attribute(caller := sys._getframe().f_back) and not _is_trusted(caller):
            _mark(getattr(memptr, "mem", None))  # which the program may have allocated itself
            NOTES.flush()
        set_up(array, shape, dtype, memptr, *more, **options)

    @functools.wraps(initialize := stream_type.__init__)
    def note_stream(stream: Any, ptr: int, device_id: int) -> None:
        NOTES.has_streams |= ptr != 0
        initialize(stream, ptr, device_id)

    array_type.data = property(data, doc="The `MemoryPointer` to the array's first item.")
    interface = array_type.__cuda_array_interface__
    array_type.__cuda_array_interface__ = property(exporting(interface.__get__))
    array_type.__dlpack__ = exporting(array_type.__dlpack__)
    array_type.toDlpack = exporting(array_type.toDlpack)
    array_type._init = initialize_array
    stream_type.__init__ = note_stream
    waits = [getattr(cupy.cuda.runtime, name) for name in _WAITS.split()]
    heard = {id(plain): waiting(plain) for plain in waits}
    kinds = array_type, *array_type.__subclasses__(), cupy.cuda.Stream
    for older in gc.get_referrers(*kinds, *waits):
        if type(older) is dict and "__spec__" in older:  # a module's, CuPy's own among them
            older.update({name: heard[id(x)] for name, x in [*older.items()] if id(x) in heard})
        elif issubclass(type(older), array_type) and pointer_of(older) is not None:
            _mark(pointer_of(older).mem)  # nothing is known of its past
        elif issubclass(type(older), stream_type):
            NOTES.has_streams |= older.device_id >= 0 or older.ptr > 2
    NOTES.is_watching = True
    for name, method in [*vars(generator := cupy.random._generator_api.Generator).items()]:
        if not name.startswith("_") and callable(method):
            setattr(generator, name, _vouched_for(method))
