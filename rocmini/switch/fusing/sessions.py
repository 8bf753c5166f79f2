"""When a thread records: within a decorated function, and while automatic fusion is awake."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any

from rocmini.runtime.deferring import REPORTS, current
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.executor import NO_CHANGE, Backend
from rocmini.runtime.replacing import Wrappers
from rocmini.switch.explaining import Report
from rocmini.switch.exports import NOTES
from rocmini.switch.version import check_cupy_version, warn_caller

from .barrier import barrier
from .buffers import cupy
from .entries import call_ufunc, entries
from .hook import AUTOMATIC, FIRST_REST, HOOK, hooked
from .tape import TAPE
from .transforms import inner_transforms, record_request, record_transform

# Being awake costs time. After so many operations that gained nothing, automatic fusion rests, and
# each time twice as long, until the loss is a few percent.
_MOST_LOSS, _LONGEST_REST = 1024, 2**17
_CREDIT = 4  # the operations that can be passed on to CuPy in the time of one launch
_RECORDING = {"is_fusing": True.__bool__, "call_ufunc": call_ufunc}
_OUT_OF_MEMORY = "keeps the barrier up for work that could not run"


class _Recorder:
    """What the layers below see as the current tape."""

    record, transformed = staticmethod(record_request), staticmethod(record_transform)

    def unfused(self, function: Callable[..., Any], arguments: Any, options: Any = None) -> Any:
        """Calls one of rocmini's functions, whose own steps are not to be recorded."""
        try:
            _set_recording(False)
            return function(*arguments, **options or {})
        finally:
            _refresh()


_RECORDER = _Recorder()


def _set_recording(is_on: bool) -> None:
    current.tape = _RECORDER if is_on else None
    vars(HOOK).update(_RECORDING) if is_on else vars(HOOK).clear()


def _refresh() -> None:
    _set_recording(current.depth > 0 or AUTOMATIC.thread == threading.get_ident())


@functools.cache
def _wrappers() -> Wrappers | None:
    check_cupy_version(cupy)
    try:
        if not NOTES.is_watching:
            raise ValueError("exported memory is not being watched")
        wrappers = Wrappers([*barrier(), *entries()])
    except (AttributeError, TypeError, ValueError) as error:
        warn_caller(
            f"rocmini cannot fuse with this CuPy, and runs unfused: {error}", RuntimeWarning
        )
        return None
    NOTES.flush, NOTES.hand_over = TAPE.flush, TAPE.hand_over
    NOTES.before_allocating = TAPE.before_allocating
    TAPE.note_gain = _note_gain
    return wrappers


@functools.cache
def _decorated_wrappers() -> tuple[Wrappers, ...]:
    gpu_module().peer("fft")  # without the tape's lock, since the switch may patch it on import
    with TAPE.lock:
        wrappers = _wrappers()
        return (wrappers, hooked(cupy), inner_transforms()) if wrappers else ()


def _close(user: Hashable, groups: tuple[Wrappers, ...]) -> None:
    """It may be called again, and does no more than is left to do."""
    with TAPE.lock:
        try:
            # Without the barrier, a change of streams would go unheard.
            (TAPE.hand_over if NOTES.has_peers and NOTES.has_streams else TAPE.flush)("")
        finally:
            if TAPE.run is not None:
                groups[0].open(_OUT_OF_MEMORY)
            elif _OUT_OF_MEMORY in groups[0].users:
                groups[0].close(_OUT_OF_MEMORY)
            for group in groups:
                group.close(user)


def call_fused(
    backend: Backend,
    function: Callable[..., Any],
    arguments: Any,
    options: Any,
    report: Report | None = None,
) -> Any:
    depth, user = current.depth, object()
    if (depth and not report) or not (groups := _decorated_wrappers()):
        return function(*arguments, **options)

    def leave() -> None:
        current.depth = depth  # first, so that nothing more is recorded
        _refresh()
        try:
            _close(user, groups)
        finally:
            if report in REPORTS:
                REPORTS.remove(report)

    # An interrupt may come as `leave` begins, but not as it begins a second time.
    try:
        try:
            TAPE.flush("")
            for group in groups:
                group.open(user)
            REPORTS.extend([report] if report else ())
            current.depth = depth + 1
            _set_recording(True)
            with backend.capturable() if NOTES.has_streams else NO_CHANGE:
                result = function(*arguments, **options)
        finally:
            leave()
    except BaseException:
        leave()
        raise
    return result


def explain(backend: Backend, function: Callable[..., Any], arguments: Any, options: Any) -> str:
    call_fused(backend, function, arguments, options, report := Report())
    return "\n".join(report.lines) or "no kernels: the function did no work that can be fused"


class _Loss:
    launches = 0.0
    rest = FIRST_REST


def _note_gain(launches: float | None) -> None:
    """None is an operation that was left to CuPy."""
    _Loss.launches += 1 if launches is None else -launches * (_CREDIT if launches > 0 else 1)
    if _Loss.launches < 0:
        _Loss.launches = 0
    elif _Loss.launches > _MOST_LOSS:
        _Loss.rest = min(2 * _Loss.rest, _LONGEST_REST)
        rest(_Loss.rest)


def wake() -> None:
    """This thread takes over automatic fusion."""
    with TAPE.lock:
        AUTOMATIC.rest = _LONGEST_REST  # for other threads
        if AUTOMATIC.is_on and not TAPE.is_busy and (wrappers := _wrappers()):
            TAPE.flush("")
            AUTOMATIC.thread, _Loss.launches = threading.get_ident(), 0
            wrappers.open(AUTOMATIC)
            _refresh()


def rest(work: float) -> None:
    with TAPE.lock:
        AUTOMATIC.thread, AUTOMATIC.rest, _Loss.launches = None, work, 0
        _refresh()
        if wrappers := _wrappers():
            _close(AUTOMATIC, (wrappers,))
