"""The memory that pending operations use. It is held until they have run.

An array is dead once nothing else refers to it or to its memory. CuPy's pool would then give that
memory to a later result, and so does this, which keeps the peak down to CuPy's.
"""

import itertools
from collections.abc import Callable, Container
from sys import getrefcount
from typing import Any
from weakref import getweakrefcount

from rocmini.fusion.engine import ALIGNMENT
from rocmini.runtime.dispatch import gpu_module
from rocmini.switch.exports import NOTES, is_private

cupy = gpu_module().cupy
ndarray, MemoryPointer, allocate = cupy.ndarray, cupy.cuda.MemoryPointer, cupy.cuda.alloc
_BASE = ndarray.__base__
pointer_of, _new, _initialize = gpu_module().pointer_of, _BASE.__new__, _BASE._init

SLACK = 2**18  # bytes that may be held beyond what the unfused program would need
_POOL_UNIT = 512
_ALONE = 2  # references: one holder, and the argument of `getrefcount`


def array_at(pointer: Any, shape: Any, dtype: Any, strides: Any = None) -> Any:
    _initialize(array := _new(ndarray), shape, dtype, pointer, strides)
    return array


class Buffers:
    """Numbers the allocations in the order of their first use."""

    __slots__ = ("_added", "_peak", "arrays", "known", "numbers", "origins", "results")

    def __init__(self) -> None:
        self.arrays: dict[int, Any] = {}  # the base array of each buffer that is held
        self.numbers: dict[int, int] = {}  # by the id of its memory
        self.known: dict[int, int] = {}  # by the id of its base array, once that has been described
        self.origins: list[int] = []  # the address of its first view
        self.results: dict[int, tuple[Any, Any]] = {}  # the shape and dtype, if we made its array
        # Bytes beyond those in use when the run began: now, and at the unfused program's peak.
        self._added = self._peak = 0

    def take(self, array: Any, pointer: Any, device: int) -> int | None:
        """Numbers an operand's memory, unless work on that cannot be postponed."""
        memory, base = pointer.mem, array.base
        if pointer.device_id != device or not is_private(memory):
            return None
        self.numbers[id(memory)] = number = len(self.origins)
        self.origins.append(pointer.ptr)
        self.arrays[number] = array if base is None else base
        return number

    def is_dead(self, number: int) -> bool:
        arrays = self.arrays
        return (
            getrefcount(arrays[number]) == _ALONE
            and getrefcount(pointer_of(arrays[number])) == _ALONE
            and getrefcount(pointer_of(arrays[number]).mem) == _ALONE
            and not getweakrefcount(arrays[number])
        )

    def dead(self) -> list[int]:
        are_alone = map(_ALONE.__eq__, map(getrefcount, self.arrays.values()))
        return [*filter(self.is_dead, [*itertools.compress(self.arrays, are_alone)])]

    def make_room(self, nbytes: int, dead: list[int], blank: Container[int]) -> bool:
        """Whether that much more stays within the peak, once enough dead results are released."""
        wanted = self._added + nbytes
        sizes = [pointer_of(self.arrays[number]).mem.size for number in dead]
        self._peak = max(self._peak, wanted - sum(sizes))
        for number, size in zip(dead[:], sizes):
            if wanted > self._peak + SLACK and number in blank:
                array = self.arrays.pop(number)
                del self.numbers[id(pointer_of(array).mem)]
                self.known.pop(id(array), None), self.results.pop(number, None), dead.remove(number)
                wanted -= size
        has_room = wanted <= self._peak + SLACK
        self._added = wanted if has_room else wanted - nbytes
        return has_room

    def new_result(self, shape: Any, dtype: Any, nbytes: int, allocator: Callable[..., Any]) -> Any:
        pointer = allocator(nbytes)
        if not is_private(pointer.mem) or pointer.ptr % ALIGNMENT:
            return None
        self.numbers[id(pointer.mem)] = number = len(self.origins)
        self.origins.append(pointer.ptr)
        return self._result(number, pointer, shape, dtype)

    def _result(self, number: int, pointer: Any, shape: Any, dtype: Any) -> Any:
        _initialize(array := _new(ndarray), shape, dtype, pointer)
        self.arrays[number], self.known[id(array)] = array, number
        self.results[number] = shape, dtype
        return array

    def _is_ordered(self, number: int, stream: int | None) -> bool:
        """Another stream's work may still be using memory that was allocated on that stream."""
        if not NOTES.has_streams or number in self.results:
            return True
        return stream is not None and getattr(self._memory(number), "stream", None) == stream

    def _memory(self, number: int) -> Any:
        return pointer_of(self.arrays[number]).mem

    def can_hold(self, number: int, nbytes: int, stream: int | None) -> bool:
        """Whether a result may take over a dead operand's buffer."""
        memory = self._memory(number)
        is_whole = self.origins[number] == memory.ptr and memory.ptr % ALIGNMENT == 0
        fits = 0 <= memory.size - nbytes < _POOL_UNIT
        return fits and is_whole and self._is_ordered(number, stream)

    def result_in(self, number: int, shape: Any, dtype: Any) -> Any:
        self.known.pop(id(self.arrays[number]), None)
        return self._result(number, MemoryPointer(self._memory(number), 0), shape, dtype)

    def state(self, count: int, stream: int | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Which of the first `count` buffers are held, and which of those may become scratch.

        The stream is None in a capture, whose graph reads even a dead operand again.
        """
        held, dead = tuple(self.arrays), self.dead()
        if NOTES.has_streams:
            dead = [number for number in dead if self._is_ordered(number, stream)]
            for memory in map(self._memory, self.results):
                getattr(memory, "__dict__", {})["stream"] = stream
        if len(self.origins) > count:
            return tuple(filter(count.__gt__, held)), tuple(filter(count.__gt__, dead))
        return held, tuple(dead)
