"""Planned transforms, kept until they are the least recently used and the cache is full."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

from rocmini.runtime.executor import Program

from .usage import Usage

DEFAULT_LIMIT = 256 * 2**20
_MOST_ENTRIES = 1024


class Prepared(NamedTuple):
    """Holds tables and never scratch, so any number of threads and streams may run it at once."""

    program: Program
    scratch: tuple[tuple[str, int], ...]
    nbytes: int
    usage: Usage | None = None  # if it runs on the general kernels
    calls: int = 0  # what a call adds to that


class CacheInfo(NamedTuple):
    """The cache's entries and bytes, its limit in bytes, and its hits and misses so far."""

    entries: int
    bytes: int
    limit: int
    hits: int
    misses: int


class Cache:
    def __init__(self, limit: int) -> None:
        self._lock = threading.Lock()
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

    def add(self, key: Hashable, prepared: Any) -> None:
        """A `Prepared` transform, a `Program`, or whatever else has `nbytes`."""
        with self._lock:
            if key not in self._entries and prepared.nbytes <= self._limit:
                self._entries[key] = prepared
                self._bytes += prepared.nbytes
                self._shrink_to(self._limit)

    def discard(self, key: Hashable) -> None:
        with self._lock:
            if (found := self._entries.pop(key, None)) is not None:
                self._bytes -= found.nbytes

    def _shrink_to(self, size: int) -> None:
        while self._bytes > size or len(self._entries) > _MOST_ENTRIES:
            self._bytes -= self._entries.popitem(last=False)[1].nbytes

    def set_limit(self, limit: int) -> None:
        with self._lock:
            self._limit = limit
            self._shrink_to(limit)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._bytes = self._hits = self._misses = 0

    def info(self) -> CacheInfo:
        with self._lock:
            return CacheInfo(len(self._entries), self._bytes, self._limit, self._hits, self._misses)


SHARED = Cache(DEFAULT_LIMIT)
