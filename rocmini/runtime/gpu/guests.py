"""Runs rocmini's work as another library's: on that library's stream, and in its memory."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import cupy
from cupy.cuda import Device, Event, MemoryPointer, Stream, UnownedMemory

Allocator = Callable[[int], tuple[int, Any]]  # gives an address, and the object that owns it


@functools.lru_cache(256)
def _stream_at(address: int) -> Any:
    foreign = SimpleNamespace(__cuda_stream__=lambda: (0, address))
    return Stream.from_external(foreign) if address else Stream.null


@contextlib.contextmanager
def as_guest(gpu: Any, address: int, allocate: Allocator, home: Any = None) -> Iterator[Any]:
    """`home` is another stream, of CuPy arrays that the work uses. It waits, and is waited for."""

    def allocated(size: int) -> Any:
        start, owner = allocate(size)
        return MemoryPointer(UnownedMemory(start, size, owner, gpu.device), 0)

    with Device(gpu.device), cupy.cuda.using_allocator(allocated), _stream_at(address) as stream:
        if home is not None:
            stream.wait_event(home.record(Event(disable_timing=True)))
        try:
            yield gpu
        finally:
            if home is not None:
                home.wait_event(stream.record(Event(disable_timing=True)))
