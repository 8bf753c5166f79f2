"""The memory that pending operations use. It is held until they have run.

An array is dead once nothing else refers to it or to its memory. CuPy's pool would then give that
memory to a later result, and so does this, which keeps the peak down to CuPy's.
"""

from collections.abc import Callable, Container
from sys import getrefcount
from typing import Any
from weakref import getweakrefcount

from rocmini.fusion.engine import ALIGNMENT
from rocmini.runtime.dispatch import gpu_module
from rocmini.switch.exports import NOTES, is_private

cupy = gpu_module().cupy
ndarray, MemoryPointer, allocate = cupy.ndarray, cupy.cuda.MemoryPointer, cupy.cuda.alloc
pointer_of, array_at = gpu_module().pointer_of, gpu_module().array_at

SLACK = 2**18  # bytes that may be held beyond what the unfused program would need
_POOL_UNIT = 512
NEGLIGIBLE = 2**10  # bytes of an allocation that is not counted
ALONE = 2  # references: one holder, and the argument of `getrefcount`


class Buffers:
    """Numbers the allocations in the order of their first use."""

    # Bytes beyond those in use when the run began: now, and at the unfused program's peak.
    added = peak = 0

    def __init__(self) -> None:
        self.arrays: dict[int, Any] = {}  # the base array of each buffer that is held
        self.by_memory: dict[int, int] = {}  # its number, by the id of its memory
        self.known: dict[int, int] = {}  # by the id of its base array, once that has been described
        self.origins: list[int] = []  # the address of its first view
        self.results: dict[int, tuple[Any, Any]] = {}  # the shape and dtype, if we made its array

    @property
    def room(self) -> int:
        """The bytes that can be added within the unfused program's peak."""
        return max(0, self.peak - self.added) + SLACK

    def dead(self) -> list[int]:
        """A result can have no alias but its views, since taking its pointer ends the run."""
        arrays, results = self.arrays, self.results
        return [
            number
            for number in arrays
            if getrefcount(arrays[number]) == ALONE
            and not getweakrefcount(arrays[number])
            and (
                number in results
                or getrefcount(pointer_of(arrays[number]))
                == getrefcount(pointer_of(arrays[number]).mem)
                == ALONE
            )
        ]

    def to_release(self, nbytes: int, dead: list[int], blank: Container[int]) -> list[int] | None:
        """Counts that much more, and the dead buffers that must go to stay within the peak.

        None, having counted nothing, if that would not be enough.
        """
        wanted, released = self.added + nbytes, []
        sizes = [self._memory(number).size for number in dead]
        self.peak = max(self.peak, wanted - sum(sizes))
        for number, size in zip(dead, sizes):
            # A dead result is worth keeping, since a later one may take over its array.
            if number in blank and (wanted > self.peak + SLACK or number not in self.results):
                released.append(number)
                wanted -= size
        if wanted > self.peak + SLACK:
            return None
        self.added = wanted
        return released

    def release(self, number: int) -> None:
        self.results.pop(number, None)
        if (array := self.arrays.pop(number, None)) is not None:
            del self.by_memory[id(pointer_of(array).mem)]
            self.known.pop(id(array), None)

    def new_result(self, kind: tuple[Any, Any], nbytes: int, allocator: Callable[..., Any]) -> Any:
        pointer = allocator(nbytes)
        if (address := pointer.ptr) % ALIGNMENT or not is_private(memory := pointer.mem):
            return None
        array, number = array_at(pointer, *kind), len(self.origins)
        self.origins.append(address)
        self.by_memory[id(memory)] = self.known[id(array)] = number
        self.arrays[number], self.results[number] = array, kind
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

    def result_in(self, number: int, kind: tuple[Any, Any]) -> Any:
        array = array_at(MemoryPointer(self._memory(number), 0), *kind)
        self.known.pop(id(self.arrays[number]), None)
        self.arrays[number], self.known[id(array)], self.results[number] = array, number, kind
        return array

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
