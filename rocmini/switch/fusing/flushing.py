"""Runs the pending operations: on fused kernels if they are worth it, and else on CuPy's own."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

from rocmini.fusion.engine import Ending, Tree, plan_fused
from rocmini.runtime import dispatch
from rocmini.runtime.cache import SHARED
from rocmini.runtime.deferring import REPORTS
from rocmini.runtime.replacing import exhaust
from rocmini.switch.explaining import place_and_cause
from rocmini.switch.version import warn_caller

from .binding import Bound
from .buffers import cupy
from .hook import HOOK
from .running import Run, get_device, get_stream

NOT_FUSED = "this work is not fused"
_get_ident = threading.get_ident
_synchronize = inspect.unwrap(cupy.cuda.runtime.streamSynchronize)


class Pending:
    """Only one thread's operations are pending at a time, so every order is the program's."""

    def __init__(self) -> None:
        self.lock, self.tree = threading.RLock(), Tree()
        self.run: Run | None = None
        self.is_busy = False  # while recording or flushing, when nothing more is recorded
        self.is_quiet = False  # while flushing through CuPy, whose calls must pass the barrier
        self._late: Any = None  # the device and stream of postponed work that may be running
        self.note_gain: Callable[[float | None], None] = lambda launches: None

    def flush(self, cause: str = NOT_FUSED, is_asked: bool = False) -> None:
        """Runs what is pending. An empty `cause` is no break; `is_asked` always reports one."""
        if self.run is None:
            return
        with self.lock:
            if (run := self.run) is None or self.is_quiet:
                return
            try:
                self._finish(run, may_compile=True)
            except BaseException:
                self._finish_after_failure(run)
                raise
            for report in REPORTS:
                report.add_kernels(run.summaries)
                if cause and (run.stretch.length or is_asked):
                    report.add_break(place_and_cause(cause, is_vague=cause == NOT_FUSED))
            if run.ending and run.ending.has_failed and (error := run.ending.error):
                run.ending.error = ""
                warn_caller(f"rocmini could not fuse some work: {error}", RuntimeWarning)

    def hand_over(self, cause: str) -> None:
        """Flushes and waits, before another library or stream may use the results.

        The program may rely on a wait that another library made, which has passed no barrier.
        """
        with self.lock:
            self.flush(cause)
            if self._late and not self.is_busy:
                (device, stream), self._late = self._late, None
                with cupy.cuda.Device(device):
                    if not any(map(_is_capturing, (stream, get_stream()))):
                        _synchronize(vars(stream)["ptr"])

    def is_elsewhere(self, stream: Any) -> bool:
        """Whether the latest work that was postponed is another stream's."""
        latest = ((run := self.run) and (run.device, run.stream)) or self._late
        return bool(latest) and latest[1] is not stream

    def release(self, run: Run, numbers: list[int]) -> None:
        """CuPy's kernels need the buffers, so work that will not be fused is run before they go."""
        may_be_fused = run.site is None or run.stretch.leads_to_hot
        if run.has_begun_unfused or (len(run.arrays) == len(run.origins) and not may_be_fused):
            self._quietly(run, run.catch_up)
        for number in numbers:
            run.release(number)

    def _quietly(self, run: Run, job: Callable[[], None]) -> None:
        """Runs a job whose ufuncs launch their kernels, even while `cupy.fuse` traces."""
        state = HOOK.cupys.thread_local
        flags = [name for name in ("is_old_fusing", "is_new_fusing") if getattr(state, name, False)]
        changes = (self, "is_quiet", True), (HOOK, "is_fusing", False.__bool__)
        run.undisturbed(job, *changes, *((state, name, False) for name in flags))

    def _finish_after_failure(self, run: Run) -> None:
        """If it fails again, the work stays pending, so that no unfilled array is ever read."""
        try:
            self._finish(run, may_compile=False)
        except Exception:
            if run.is_captured:  # none of which runs before the graph does
                self.run = None
            raise

    def _finish(self, run: Run, may_compile: bool) -> None:
        was_busy, is_first_try = self.is_busy, not run.is_ending
        try:
            self.is_busy = run.is_ending = True
            if run.launches is None and (ending := run.end()).stretch.length:
                gpu = dispatch.gpu(run.device, dispatch.overrides)
                is_usual = is_first_try and run.owner == _get_ident() and not run.is_captured
                is_usual = is_usual and run.device == get_device() and not run.has_begun_unfused
                if is_usual and (bound := SHARED.get((gpu, ending))):
                    run.prepare(ending, bound)
                if run.launches is None:
                    may_compile &= is_first_try
                    job = functools.partial(self._finish_slowly, run, gpu, may_compile)
                    self._quietly(run, job)
            if run.launches:
                exhaust(run.launches)
            if self.run is run:
                self._late, self.run = (run.device, run.stream), None
                if run.site and run.ending:
                    run.site.note(gain := run.ending.gain)
                    # A stretch that will gain once it is compiled is given more time.
                    loss = run.stretch.length / (4 if gain > 0 else 1)
                    self.note_gain(-loss if run.has_begun_unfused else gain)
        finally:
            self.is_busy = was_busy

    def _finish_slowly(self, run: Run, gpu: Any, may_compile: bool) -> None:
        if run.launches is None:  # or a signal handler has come in between
            ending = run.end()
            bound = SHARED.get((gpu, ending))
            if may_compile and not (bound or ending.has_failed):
                bound = self._bound(run, ending, gpu)
            with gpu.capturable(bound, *run.arrays.values()):
                if bound and not run.has_begun_unfused:
                    run.prepare(ending, bound)
                if run.launches is None:
                    run.run_unfused()
        assert run.launches
        exhaust(run.launches)

    def _bound(self, run: Run, ending: Ending, gpu: Any) -> Bound | None:
        """A stretch that another thread has cut short ends at a chance point, so it must repeat."""
        if (run.site is None and run.owner == _get_ident()) or run.lacks_room_unfused():
            ending.make_hot()
        if not ending.is_hot and not self.tree.count(ending):
            return None
        try:
            if (plan := ending.plans.get(gpu)) is None:
                ending.plans[gpu] = plan = plan_fused(ending.job(), gpu.target, run.room)
                if not ending.is_hot:
                    gpu.compile_ahead(_steps_of, ending, gpu)
            if ending.is_hot:
                with _beside_the_capture() if run.is_captured else contextlib.nullcontext():
                    SHARED.add((gpu, ending), bound := Bound(gpu, plan))
                del ending.plans[gpu]
                return bound
        except MemoryError:
            pass
        except Exception as error:
            ending.has_failed, ending.error = True, repr(error)
        return None


def _is_capturing(stream: Any) -> bool:
    return (address := vars(stream)["ptr"]) != 0 and cupy.cuda.runtime.streamIsCapturing(address)


@contextlib.contextmanager
def _beside_the_capture() -> Iterator[None]:
    """A capture holds more arrays alive than the call before it did, so it may need a new plan."""
    captured = get_stream()
    try:
        cupy.cuda.Stream(non_blocking=True).use()
        yield
    finally:
        captured.use()


def _steps_of(ending: Ending, gpu: Any, _: Any) -> list[Any]:
    return ending.plans[gpu].steps
