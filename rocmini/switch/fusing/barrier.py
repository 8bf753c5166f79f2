"""Whatever uses the device, in any thread, first runs the tape.

CuPy has no hook for this. But its device work either asks for the current stream, which is an
attribute of a `threading.local`, or reads the `ptr` of a stream that it was given. Both become
properties while work can be pending.
"""

import contextlib
import ctypes
import functools
import gc
import sys
import threading
from collections.abc import Callable
from typing import Any

from rocmini.runtime.replacing import Wrapper, Wrappers
from rocmini.switch.exports import NOTES, waiting

from .buffers import cupy, pointer_of
from .running import Run
from .tape import TAPE

_get_allocator = cupy.cuda.get_allocator


# The pool asks for the stream too, but an allocation reads and writes nothing.
_ALLOCATORS = Run.new_result, Run.prepare, cupy.ndarray._init
_ALLOCATING = {id(getattr(function, "__code__", None)) for function in _ALLOCATORS}


class _Plain(threading.local):
    __slots__ = ()


class _Barred(threading.local):
    __slots__ = ()

    @property
    def tls(self) -> Any:
        if TAPE.run is not None:
            code = getattr(sys._getframe().f_back, "f_code", TAPE)
            if id(code) not in _ALLOCATING and code is not getattr(_get_allocator(), "__code__", 0):
                TAPE.flush()
        try:
            return self.__dict__["tls"]
        except KeyError:
            raise AttributeError("tls") from None

    @tls.setter
    def tls(self, state: Any) -> None:
        self.__dict__["tls"] = state


def _stream_address(_: None) -> property:
    def address(stream: Any) -> int:
        if (found := stream.__dict__.get("ptr")) is None:
            raise AttributeError("ptr")
        is_handed = NOTES.has_peers and TAPE.is_elsewhere(stream)
        (TAPE.hand_over if is_handed else TAPE.flush)("a stream is used")
        return found

    return property(address, lambda stream, value: vars(stream).update(ptr=value))


def _freeing(plain: Callable[[], Any]) -> Callable[[], Any]:
    """The pool must stay within reach of a program that is out of memory."""

    @functools.wraps(plain)
    def get_default_memory_pool() -> Any:
        with contextlib.suppress(MemoryError):
            TAPE.flush("the pool is used")
        return plain()

    return get_default_memory_pool


def _holder_of_streams() -> Any:
    """Python refuses to change the class of a plain `local`, so its header is written once."""
    pointer_of(cupy.ndarray(0)).memset_async(0, 0)  # which only asks for the stream
    (holder,) = (
        found
        for found in gc.get_referrers(threading.local, _Plain)
        if type(found) in (threading.local, _Plain)
        and type(found.__dict__.get("tls")).__module__ == "cupy_backends.cuda.stream"
    )
    kind = ctypes.c_void_p.from_address(
        id(holder) + object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p)
    )
    if kind.value != id(type(holder)) or _Plain.__basicsize__ != threading.local.__basicsize__:
        raise ValueError("this Python lays out its objects in an unknown way")
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_Plain))
    kind.value = id(_Plain)
    return holder


def _check(barrier: Wrappers) -> None:
    heard: list[Any] = []
    stream, pointer = cupy.cuda.get_current_stream(), pointer_of(cupy.ndarray(0))
    with TAPE.lock:
        try:
            barrier.open(barrier)
            vars(TAPE).update(run=Run(TAPE.tree.root, stream, 0), flush=lambda *_: heard.append(_))
            pointer.memset_async(0, 0)
            pointer.memset_async(0, 0, stream)
        finally:
            TAPE.run = None
            vars(TAPE).pop("flush", None)
            barrier.close(barrier)
    if len(heard) != 2:
        raise ValueError("the barrier does not hear CuPy's calls")


def barrier() -> list[Wrapper]:
    """Raises if it does not work with this CuPy."""
    wrappers: list[Wrapper] = [
        (_holder_of_streams(), "__class__", lambda _: _Barred),
        (cupy.cuda.stream._BaseStream, "ptr", _stream_address),
        (cupy._core.syncdetect, "_declare_synchronize", waiting),
        (cupy, "get_default_memory_pool", _freeing),
    ]
    _check(Wrappers(wrappers))
    return wrappers
