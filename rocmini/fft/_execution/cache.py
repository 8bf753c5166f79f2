"""What the cache holds for a transform, and what it reports."""

from typing import NamedTuple

from rocmini.fft._planning.planner import Problem
from rocmini.runtime.executor import Program

from .usage import Usage


class Prepared(NamedTuple):
    """Holds tables and never scratch, so any number of threads and streams may run it at once."""

    program: Program
    scratch: tuple[tuple[str, int], ...]
    nbytes: int
    usage: Usage | None = None  # if it runs on the general kernels
    calls: int = 0  # how much each call adds to `usage`
    problem: Problem | None = None  # from which the specialized kernels are then planned


class CacheInfo(NamedTuple):
    """The cache's entries and bytes, its limit in bytes, and its hits and misses so far."""

    entries: int
    bytes: int
    limit: int
    hits: int
    misses: int


CacheInfo.__module__ = "rocmini.fft.cache"  # the public path; pickles of 0.1.0 name this file
