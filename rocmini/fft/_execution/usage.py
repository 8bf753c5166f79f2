"""Counts the work that each transform has done on the general kernels, to know when it is hot.

Nothing here depends on a clock or on the disk, so a program makes the same choices on every run.
"""

import functools
from collections.abc import Callable, Hashable, Sequence

from rocmini.fft._codegen.general import MAX_ITEMS
from rocmini.fft._codegen.steps import Schedule
from rocmini.fft._problem.request import Request
from rocmini.runtime.cache import program_for
from rocmini.runtime.executor import Executor, Program
from rocmini.runtime.spec import Step

DEFAULT_CALLS = 128
# Most programs repeat a few transforms. So a process's first few are taken to be worth compiling,
# and any later ones, which suggest ever new shapes, must first show it.
_EARLY = 4
_LEAD = {True: DEFAULT_CALLS, False: 112}  # calls before the change at which compiling starts
# A call counts once more for so many bytes of scratch times launches.
_ORDINARY_CALL = {True: 2**25, False: 2**29}
_MOST_COUNTS = 64  # so that a loop's first round, in which CuPy compiles, is still general


class Usage:
    """A call count, shared by transforms of one kind and lengths, as their kernels mostly are."""

    allowed = DEFAULT_CALLS
    calls = 0

    def __init__(self, is_early: bool) -> None:
        self._is_early = is_early

    @property
    def is_hot(self) -> bool:
        return self.calls >= self.allowed

    @property
    def is_warm(self) -> bool:
        """Whether the specialized kernels should be compiled in the background by now."""
        return self.calls >= self.allowed - _LEAD[self._is_early]

    def counts_of(self, schedule: Schedule) -> int:
        """What one call on the general kernels adds to `calls`."""
        work = len(schedule.steps) * dict(schedule.scratch)["even"]
        return min(1 + work // _ORDINARY_CALL[self._is_early], _MOST_COUNTS)


@functools.lru_cache(4096)
def _usage(key: Hashable) -> Usage:
    return Usage(_usage.cache_info().currsize < _EARLY)


def usage_of(request: Request) -> Usage:
    return _usage((request.kind, request.dtype, request.lengths, request.inverse is None))


def program_if_hot(
    executor: Executor,
    key: Hashable,
    items: int,
    plan: Callable[..., Sequence[Step]],
    *problem: Hashable,
) -> Program | None:
    """As `program_for`, but None while the general kernels should do the job. It counts a call."""
    usage = _usage(key)
    usage.calls += 1
    if items > MAX_ITEMS or usage.calls > usage.allowed:
        return program_for(executor, plan, *problem)
    if usage.is_warm:
        executor.compile_ahead(plan, *problem)
    return None


def forget_usage() -> None:
    _usage.cache_clear()
