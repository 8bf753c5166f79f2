"""The one list of postponed operations. Whatever else uses the device must first `flush` it."""

import contextlib
import math
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from rocmini.fusion.engine import (
    ALIGNMENT,
    DTYPES,
    MAX_RANK,
    NUMBERS,
    Bound,
    Ending,
    Number,
    Operation,
    Rule,
    Stretch,
    Tree,
    View,
    plan_fused,
)
from rocmini.runtime import dispatch
from rocmini.runtime.arrays import MAX_ITEMS
from rocmini.runtime.cache import SHARED
from rocmini.runtime.deferring import REPORTS, current
from rocmini.runtime.explaining import place_and_cause
from rocmini.runtime.replacing import exhaust
from rocmini.switch.version import warn_caller

from .buffers import allocate, cupy, ndarray, pointer_of
from .hook import AUTOMATIC, HOOK
from .running import Run, get_device, get_stream

RuleMaker = Callable[[Any, Sequence[Any], Any], Rule | None]

NOT_FUSED = "this work is not fused"
_SHORTEST = {False: 64, True: 128}  # the operations before a loop is broken, by "is decorated"
_LONGEST = 192
_PER_THREAD_STREAM = 2  # whose meaning would change if another thread ran the tape
_BETWEEN = "rocmini.switch.fusing", "rocmini.switch.transforms", "rocmini.fft", "cupy."
_get_ident, _cupys_hook = threading.get_ident, cupy._core._fusion_thread_local


class _Move:
    """One more operation on a stretch. Each buffer that its result may take gives a variant."""

    __slots__ = ("alignments", "donor", "kind", "nbytes", "numbers", "stretch", "variants")

    def __init__(self, stretch: Stretch, nbytes: int, alignments: tuple[int, ...]) -> None:
        assert stretch.operation
        rule, operands, _ = stretch.operation
        self.stretch, self.kind, self.nbytes = stretch, (rule.shape, rule.dtype), nbytes
        self.numbers = [(i, x.dtype.type) for i, x in enumerate(operands) if type(x) is Number]
        self.alignments = alignments  # of the operands' new buffers
        self.variants: dict[int, Stretch] = {}
        self.donor: int | None = None  # the result whose array it last took over


def _cause_of(call: Any) -> str:
    is_ufunc = type(call) is cupy.ufunc
    return f"`{call.name.removeprefix('cupy_')}` is not fused" if is_ufunc else NOT_FUSED


def _is_within_rocmini() -> bool:
    """Whether the caller is one of rocmini's algorithms, which have their own kernels."""
    frame: Any = sys._getframe(1)
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(_BETWEEN):
        frame = frame.f_back
    return module.startswith("rocmini.") and not module.startswith("rocmini.commands")


class Tape:
    """Only one thread's operations are pending at a time, so every order is the program's.

    A signal handler may flush it at any point. An operation therefore joins it in one assignment,
    and a `Run` takes effect in one call.
    """

    def __init__(self) -> None:
        self.lock, self.tree = threading.RLock(), Tree()
        self.run: Run | None = None
        self.is_busy = False  # while recording or flushing, when nothing more is recorded
        self.is_quiet = False  # while flushing through CuPy, whose calls must pass the barrier
        self.note_gain: Callable[[float], None] = lambda launches: None

    def record(
        self,
        key: Hashable,
        rule_for: RuleMaker,
        call: Any,
        operands: Sequence[Any],
        out: Any = None,
    ) -> Any:
        """Returns the result's array, or None if the caller must do the work itself.

        `key` tells calls apart, and `rule_for(call, operands, out)` is asked once for each.
        """
        with self.lock:
            if self.is_busy:
                return None
            result = None
            try:
                self.is_busy = True
                while type(result := self._record(key, rule_for, call, operands, out)) is str:
                    self.flush(result)
            finally:
                self.is_busy = False
                if type(result) is not ndarray:
                    self.flush()
            return result

    def _begin(self) -> Run | None:
        is_decorated = current.depth > 0
        if not is_decorated and AUTOMATIC.thread != _get_ident():  # another has taken over
            current.tape = None
            vars(HOOK).clear()
            return None
        if not is_decorated and _is_within_rocmini():
            return None
        address = vars(stream := get_stream())["ptr"]
        is_captured = address != 0 and cupy.cuda.runtime.streamIsCapturing(address)
        is_refused = address == _PER_THREAD_STREAM or (is_captured and not is_decorated)
        if is_refused or _cupys_hook.is_fusing():
            return None
        # A capture's allocator would keep every result alive.
        allocator = getattr(cupy.cuda.get_allocator(), "unheld", allocate) if address else allocate
        self.run = run = Run(self.tree.root, stream, is_decorated, is_captured, allocator)
        return run

    def _record(
        self, key: Any, rule_for: RuleMaker, call: Any, operands: Sequence[Any], out: Any
    ) -> Any:
        """As the hot path, it inlines its steps. A string says why the tape must be run first."""
        if (run := self.run) is None:
            if (run := self._begin()) is None:
                return None
        elif run.owner != _get_ident() or run.device != get_device() or run.is_ending:
            return "the thread or the device has changed"
        buffers, parent, key = run.buffers, run.stretch, [key]
        for x in operands if out is None else (*operands, out):
            if (number := buffers.known.get(id(x))) is not None:
                key += number, x.shape
            elif (kind := type(x)) is ndarray:
                pointer = pointer_of(x)
                if (number := buffers.numbers.get(id(pointer.mem))) is None:
                    if (number := buffers.take(x, pointer, run.device)) is None:
                        return self._refuse("an array is shared with other code or another device")
                    key.append(pointer.ptr % ALIGNMENT)
                if is_base := x is buffers.arrays[number]:
                    buffers.known[id(x)] = number
                offset, order = pointer.ptr - buffers.origins[number], x._c_contiguous or x.strides
                key.append((number, is_base, offset, x.shape, x.dtype, order))
            elif kind in NUMBERS and (kind is not int or -(2**63) <= x < 2**63):
                key.append(kind)
            else:
                return None
        if (move := parent.next.get(key := tuple(key))) is None:
            move = parent.next[key] = self._new_move(run, rule_for, call, operands, out) or False
        if not move:
            return self._refuse(_cause_of(call))
        stretch = move.stretch
        if not 0 < parent.length < _SHORTEST[False] and (cause := self._objection(run, stretch)):
            return None if cause is True else cause
        try:
            for position, kind in move.numbers:
                run.numbers.append(kind(operands[position]))
            if out is None:
                donor = move.donor
                is_alike = buffers.results.get(donor) == move.kind and buffers.is_dead(donor)
                if is_alike and (out := buffers.arrays[donor]).shape == move.kind[0]:
                    stretch = move.variants[donor]
                else:
                    stretch, out = self._allocate(run, move)
                    if stretch is None:
                        return "it would hold more memory than CuPy" if out else None
        except (ArithmeticError, MemoryError, Warning):
            return None  # CuPy raises its own error, or finds the memory that the tape frees
        run.stretch = stretch
        return out if run.ending is None or run.ending.stretch is stretch else None

    def _objection(self, run: Run, stretch: Stretch) -> str | bool:
        """Why the run must end before this operation, or True if that is best left to CuPy."""
        parent = run.stretch
        if not parent.length:
            if is_lone := stretch.alone > 4 + 2 * stretch.continued and not run.is_decorated:
                self.note_gain(-0.25)
            return is_lone
        limit = _SHORTEST[run.is_decorated] if parent.is_break_point else _LONGEST
        return parent.length >= limit and "the stretch is long enough"

    def _allocate(self, run: Run, move: _Move) -> tuple[Stretch | None, Any]:
        """The variant and its result's array. Without a variant, whether a flush would help."""
        buffers, (shape, dtype), dead = run.buffers, move.kind, run.buffers.dead()
        for number in dead:
            if buffers.results.get(number) == move.kind and buffers.arrays[number].shape == shape:
                stretch, move.donor = self._variant(move, number), number
                return stretch, buffers.arrays[number]
        if buffers.make_room(move.nbytes, dead, run.stretch.blank) or run.is_captured:
            out = buffers.new_result(shape, dtype, move.nbytes, run.allocator)
            return None if out is None else move.stretch, out
        for number in dead:
            if buffers.can_hold(number, move.nbytes, run.address):
                return self._variant(move, number), buffers.result_in(number, shape, dtype)
        return None, True

    def _variant(self, move: _Move, number: int) -> Stretch:
        if number not in move.variants:
            parent, operation = move.stretch.parent, move.stretch.operation
            assert parent and operation
            operation = operation._replace(out=operation.out._replace(buffer=number))
            move.variants[number] = self.tree.grow(parent, operation, move.alignments)
        return move.variants[number]

    def _refuse(self, cause: str) -> None:
        self.flush(cause, is_asked=True)

    def _new_move(
        self, run: Run, rule_for: RuleMaker, call: Any, operands: Sequence[Any], out: Any
    ) -> _Move | None:
        buffers, parent = run.buffers, run.stretch
        if parent.is_break_point is None:
            parent.rate_as_break_point(buffers.arrays.keys() - buffers.dead())
        views: dict[int, View] = {}
        for x in (x for x in (*operands, out) if type(x) is ndarray):
            number, address = buffers.numbers[id(pointer_of(x).mem)], pointer_of(x).ptr
            view = View.of(number, address - buffers.origins[number], x.shape, x.dtype, x.strides)
            is_usual = x.dtype in DTYPES and x.size and x.ndim <= MAX_RANK
            if not is_usual or any(step % x.itemsize for step in (address, *view.strides)):
                return None
            views[id(x)] = view
        try:
            rule = rule_for(call, operands, out)
        except (TypeError, ValueError, IndexError, OverflowError):
            return None  # CuPy says what is wrong, in its own words
        if rule is None or not 0 < (size := math.prod(rule.shape)) <= MAX_ITEMS:
            return None
        result = View.of(len(buffers.origins), 0, rule.shape, rule.dtype)
        if out is not None and (result := views[id(out)]).overlaps_itself:
            return None
        positions = [i for i, x in enumerate(operands) if type(x) is not ndarray]
        given = [
            views.get(id(x)) or Number(len(run.numbers) + positions.index(i), rule.detail[i])
            for i, x in enumerate(operands)
        ]
        alignments = tuple(o % ALIGNMENT for o in buffers.origins[len(parent.alignments) :])
        operation = Operation(rule, tuple(given), result)
        stretch = self.tree.grow(parent, operation, alignments + (0,) * (out is None))
        return _Move(stretch, size * rule.dtype.itemsize, alignments)

    def make_room(self, nbytes: int) -> None:
        """Comes before an array is allocated that is not a recorded result."""
        with self.lock:
            if (run := self.run) is None or self.is_busy or run.is_ending or run.is_captured:
                return
            try:
                self.is_busy = True
                has_room = run.buffers.make_room(nbytes, run.buffers.dead(), run.stretch.blank)
            finally:
                self.is_busy = False
            if not has_room:
                self.flush("it would hold more memory than CuPy")

    def flush(self, cause: str = NOT_FUSED, is_asked: bool = False) -> None:
        """Runs what is pending. An empty `cause` is no break; `is_asked` reports one in any case."""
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

    def _finish_after_failure(self, run: Run) -> None:
        """If memory is still short, the work stays pending, and the next barrier tries again."""
        try:
            self._finish(run, may_compile=False)
        except MemoryError:
            raise
        except Exception:
            self.run = None
            raise

    def _finish(self, run: Run, may_compile: bool) -> None:
        was_busy, is_first_try = self.is_busy, not run.is_ending
        try:
            self.is_busy = run.is_ending = True
            if run.launches is None and (ending := run.end()).stretch.length:
                gpu = dispatch.gpu(run.device, dispatch.overrides)
                bound = SHARED.get((gpu, ending)) if ending.is_hot else None
                is_usual = is_first_try and run.owner == _get_ident() and not run.is_captured
                if bound and is_usual and run.device == get_device():
                    with contextlib.suppress(MemoryError):
                        run.prepare(gpu, bound)
                if run.launches is None:
                    may_compile &= is_first_try
                    quiet = (self, "is_quiet", True), (HOOK, "is_fusing", _cupys_hook.is_fusing)
                    run.undisturbed(lambda: self._finish_slowly(run, gpu, may_compile), *quiet)
            if run.launches:
                exhaust(run.launches)
            if self.run is run:
                self.run = None
                if not run.is_decorated and run.stretch.length:
                    self._count(run)
        finally:
            self.is_busy = was_busy

    def _count(self, run: Run) -> None:
        """Notes the gain in launches: a fused operation costs about half of one, and a replay two."""
        stretch = run.stretch
        if stretch.length == 1:
            stretch.alone += 1
        else:
            stretch.first.continued += 1
        self.note_gain(-stretch.length if run.has_begun_unfused else stretch.work / 2 - 2)

    def _finish_slowly(self, run: Run, gpu: Any, may_compile: bool) -> None:
        if run.launches is None:  # or a signal handler has come in between
            with gpu.capturable(*run.buffers.arrays.values()):
                if not run.has_begun_unfused and (bound := self._bound(run, gpu, may_compile)):
                    with contextlib.suppress(MemoryError):
                        run.prepare(gpu, bound)
                        gpu.hold(bound)
                if run.launches is None:
                    run.run_unfused()
        assert run.launches
        exhaust(run.launches)

    def _bound(self, run: Run, gpu: Any, may_compile: bool) -> Bound | None:
        """A stretch that another thread has cut short ends at a chance point, so it must repeat."""
        ending: Ending = run.end()
        bound = SHARED.get((gpu, ending)) if ending.is_hot else None
        if bound or ending.has_failed or not may_compile or run.is_captured:
            return bound
        ending.is_hot |= run.is_decorated and run.owner == _get_ident()
        if not ending.is_hot and not self.tree.count(ending):
            return None
        try:
            if (plan := ending.plans.get(gpu)) is None:
                ending.plans[gpu] = plan = plan_fused(ending.job(), gpu.target)
                if not ending.is_hot:
                    gpu.compile_ahead(_steps_of, ending, gpu)
            if ending.is_hot:
                SHARED.add((gpu, ending), bound := Bound(gpu, plan))
                del ending.plans[gpu]
        except MemoryError:
            pass
        except Exception as error:
            ending.has_failed, ending.error = True, repr(error)
        return bound


def _steps_of(ending: Ending, gpu: Any, _: Any) -> list[Any]:
    return ending.plans[gpu].steps


TAPE = Tape()
