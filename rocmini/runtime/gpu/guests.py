"""Runs rocmini's work as another library's: on that library's stream, and in its memory."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import cupy
from cupy.cuda import MemoryPointer, Stream, UnownedMemory

Allocator = Callable[[int], tuple[int, Any]]  # gives an address, and the object that owns it


@functools.lru_cache(256)
def _stream_at(address: int) -> Any:
    foreign = SimpleNamespace(__cuda_stream__=lambda: (0, address))
    return Stream.from_external(foreign) if address else Stream.null


@contextlib.contextmanager
def as_guest(device: int, address: int, allocate: Allocator, home: Any = None) -> Iterator[None]:
    """`home` is the stream of any CuPy arrays that the work uses. It waits, and is waited for."""

    def allocated(size: int) -> Any:
        start, owner = allocate(size)
        return MemoryPointer(UnownedMemory(start, size, owner, device), 0)

    with cupy.cuda.Device(device), cupy.cuda.using_allocator(allocated):
        is_away = home is not None and home.ptr != address
        with _stream_at(address) as stream:
            if is_away:
                stream.wait_event(home.record(cupy.cuda.Event(disable_timing=True)))
            try:
                yield
            finally:
                if is_away:
                    home.wait_event(stream.record(cupy.cuda.Event(disable_timing=True)))
