"""Where CuPy offers each call of a ufunc, and the count that wakes automatic fusion.

Until a program has done enough work to repay loading the rest, this module is all that runs.
"""

import functools
import importlib
import itertools
import operator
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from rocmini.runtime.deferring import LAUNCH_BYTES
from rocmini.runtime.replacing import Change, Wrappers

FIRST_REST = 6000  # launches; about the time that loading and planning take
_SAMPLED = 13  # one call in so many is counted


class _Automatic:
    is_on = False
    thread: int | None = None  # the one that records, unless fusion is at rest
    rest = 0.0  # the work that is left until it wakes


AUTOMATIC = _Automatic()


class Hook(threading.local):
    """Takes the place of the module through which CuPy's ufuncs reach `cupy.fuse`."""

    cupys: Any  # that module
    is_fusing: Callable[[], bool]
    call_ufunc: Callable[..., Any]


HOOK = Hook()


def _sessions() -> Any:
    return importlib.import_module("rocmini.switch.fusing.sessions")


def call_plainly(ufunc: Any, arguments: Any, options: Any) -> Any:
    if HOOK.cupys.is_fusing():
        return HOOK.cupys.call_ufunc(ufunc, *arguments, **options)
    is_fusing = HOOK.is_fusing
    try:
        HOOK.is_fusing = HOOK.cupys.is_fusing
        return ufunc(*arguments, **options)
    finally:
        HOOK.is_fusing = is_fusing


def _count(ufunc: Any, *arguments: Any, **options: Any) -> Any:
    result = call_plainly(ufunc, arguments, options)
    if AUTOMATIC.is_on:
        nbytes = (len(arguments) + 1) * getattr(result, "nbytes", 0)
        AUTOMATIC.rest -= _SAMPLED * (1 + nbytes / LAUNCH_BYTES)
        if AUTOMATIC.rest < 0:
            _sessions().wake()
    return result


@functools.cache
def hooked(cupy: ModuleType) -> Wrappers:
    Hook.cupys = cupys = cupy._core._fusion_thread_local
    answers = itertools.cycle([cupys.is_fusing] * (_SAMPLED - 1) + [True.__bool__])
    Hook.is_fusing = map(operator.call, answers).__next__  # which runs no Python
    Hook.call_ufunc = staticmethod(_count)
    return Wrappers([(cupy._core._kernel, "_fusion_thread_local", lambda _: HOOK)])


def automatic_fusion(cupy: ModuleType) -> list[Change]:
    def start() -> None:
        AUTOMATIC.is_on, AUTOMATIC.rest = True, FIRST_REST
        hooked(cupy).open(AUTOMATIC)

    def stop() -> None:
        AUTOMATIC.is_on = False
        if AUTOMATIC.thread is not None:
            _sessions().rest(0)
        hooked(cupy).close(AUTOMATIC)

    return [(start, stop)]
