"""The package's cache of programs and tables, which drops the least recently used when full."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from .executor import HOST, Array, Backend, Executor
from .spec import Step, Table

DEFAULT_LIMIT = 256 * 2**20
_MAX_ENTRIES = 1024
_QUICK_ON_HOST = 2**20  # items of a table


class Cache:
    def __init__(self, limit: int) -> None:
        self._lock = threading.RLock()  # a signal handler may run fused work
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._limit, self._bytes, self._hits, self._misses = limit, 0, 0, 0

    def get(self, key: Hashable) -> Any:
        with self._lock:
            found = self._entries.get(key)
            if found is None:
                self._misses += 1
            else:
                self._hits += 1
                self._entries.move_to_end(key)
            return found

    def add(self, key: Hashable, entry: Any) -> None:
        """The entry may be anything that has `nbytes`."""
        with self._lock:
            if key not in self._entries and entry.nbytes <= self._limit:
                self._entries[key] = entry
                self._bytes += entry.nbytes
                self._shrink_to(self._limit)

    def discard(self, key: Hashable) -> None:
        with self._lock:
            if (found := self._entries.pop(key, None)) is not None:
                self._bytes -= found.nbytes

    def _shrink_to(self, size: int) -> None:
        while self._bytes > size or len(self._entries) > _MAX_ENTRIES:
            self._bytes -= self._entries.popitem(last=False)[1].nbytes

    def set_limit(self, limit: int) -> None:
        with self._lock:
            self._limit = limit
            self._shrink_to(limit)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._bytes = self._hits = self._misses = 0

    def info(self) -> tuple[int, int, int, int, int]:
        with self._lock:
            return len(self._entries), self._bytes, self._limit, self._hits, self._misses


SHARED = Cache(DEFAULT_LIMIT)


class _Kept(NamedTuple):
    value: Any
    nbytes: int


def program_for(executor: Executor, plan: Callable[..., Sequence[Step]], *problem: Hashable) -> Any:
    """`plan(*problem, target)`, ready to launch. None if that has no steps."""
    if (program := SHARED.get(key := (executor, plan, *problem))) is None:
        SHARED.add(key, program := executor.bind(plan(*problem, executor.target)))
    return program or None


def kept_table(
    backend: Backend, build: Any, *arguments: Hashable, on_device: bool = False, key_bytes: int = 0
) -> Array:
    """A read-only `Table`, which outlives the call. `key_bytes` is what the arguments hold."""
    if not isinstance(backend, Executor):
        return build(backend, *arguments) if on_device else build(*arguments)
    table = Table(build, arguments, on_device)
    if (kept := SHARED.get((backend, table))) is None:
        array = backend.table(table)
        SHARED.add((backend, table), kept := _Kept(array, array.nbytes + key_bytes))
    backend.hold(kept.value)
    return kept.value


def kept_result(function: Callable[..., Any], *arguments: Hashable, key_bytes: int) -> Any:
    """The cached result, which must be small, of a function that runs on the host."""
    if (kept := SHARED.get(key := (function, *arguments))) is None:
        SHARED.add(key, kept := _Kept(function(*arguments), key_bytes))
    return kept.value


def check_room(backend: Backend, items: int, size: int) -> None:
    """Raise MemoryError for a call of `size` bytes, before the host computes a large table."""
    if items > _QUICK_ON_HOST:  # asked once, since the table is then cached too
        kept_result(_check_room, backend, items, size, key_bytes=0)


def _check_room(backend: Backend, items: int, size: int) -> None:
    if backend.on_gpu and not backend.has_room_for(size):
        backend.empty(size, "u1")  # the allocator has the last word, and raises its own error
    if not HOST.has_room_for(size := 16 * items if backend.on_gpu else size):
        raise MemoryError(f"the call needs {size} bytes of the host's memory, which are not free")
