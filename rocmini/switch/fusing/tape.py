"""The one list of postponed operations. Whatever else uses the device must first `flush` it."""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from sys import getrefcount
from typing import Any
from weakref import getweakrefcount

import numpy as np

from rocmini.fusion.engine import (
    ALIGNMENT,
    DTYPES,
    MAX_RANK,
    NUMBERS,
    Number,
    Operation,
    Rule,
    Stretch,
    View,
)
from rocmini.runtime.arrays import MAX_ITEMS
from rocmini.runtime.deferring import current
from rocmini.switch.exports import NOTES, is_private

from .buffers import ALONE, NEGLIGIBLE, allocate, cupy, ndarray, pointer_of
from .flushing import NOT_FUSED, Pending
from .hook import AUTOMATIC, HOOK
from .running import Run, get_device, get_stream
from .sites import Sites

RuleMaker = Callable[[Any, Sequence[Any], Any], Rule | None]

_HOARDS = "it would hold more memory than CuPy"
# The operations before a loop is broken at a good point, in a program and in a decorated function;
# and at any point.
_SHORTEST, _LONGEST = (64, 128), 192
_PER_THREAD_STREAM = 2  # whose meaning would change if another thread ran the tape
_get_ident = threading.get_ident


class _Move:
    """One more operation on a stretch. Each buffer that its result may take gives a variant."""

    donor: int | None = None  # the dead result whose array it took over last time
    dead: list[int] | None = None  # the dead buffers when it last allocated
    verdict: tuple[list[int], int, int] = [], 0, 0  # those it released; `added` and `peak` after

    def __init__(self, stretch: Stretch, nbytes: int, alignments: tuple[int, ...]) -> None:
        assert stretch.operation and stretch.parent
        rule, operands, _ = stretch.operation
        self.stretch, self.kind, self.nbytes = stretch, (rule.shape, rule.dtype), nbytes
        self.numbers = [(i, x.dtype.type) for i, x in enumerate(operands) if type(x) is Number]
        self.alignments = alignments  # of the operands' new buffers
        self.variants: dict[int, Stretch] = {}
        length, is_break_point = stretch.parent.length, stretch.parent.is_break_point
        # Whether the stretch must end before it: in a program, and in a decorated function.
        self.is_late = [length >= (least if is_break_point else _LONGEST) for least in _SHORTEST]


def _cause_of(call: Any) -> str:
    is_ufunc = type(call) is cupy.ufunc
    return f"`{call.name.removeprefix('cupy_')}` is not fused" if is_ufunc else NOT_FUSED


class Tape(Pending):
    """A signal handler may flush it at any point, so an operation joins it in one assignment."""

    def __init__(self) -> None:
        super().__init__()
        self.sites = Sites()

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
                if type(result) is not ndarray and self.run:
                    self.flush()
            return result

    def _begin(self, key: Hashable, size: int) -> Run | None:
        site = None
        if not current.depth:
            if AUTOMATIC.thread != _get_ident():  # another has taken over
                current.tape = None
                vars(HOOK).clear()
                return None
            if not (site := self.sites.of_caller(key, size)).is_promising:
                self.note_gain(None)
                return None
        address = (stream := get_stream()).__dict__["ptr"]
        is_captured = address != 0 and cupy.cuda.runtime.streamIsCapturing(address)
        if address == _PER_THREAD_STREAM or (is_captured and site) or HOOK.cupys.is_fusing():
            return None
        if type(stream) is not cupy.cuda.Stream:  # whose owner may destroy it once it is left
            NOTES.has_peers = NOTES.has_streams = True
        run = Run(self.tree.root, stream, address)
        if is_captured:  # whose allocator would keep every result alive
            run.is_captured = True
            run.allocator = getattr(cupy.cuda.get_allocator(), "unheld", allocate)
        run.site, self.run = site, run
        return run

    def _record(
        self, key: Any, rule_for: RuleMaker, call: Any, operands: Sequence[Any], out: Any
    ) -> Any:
        """As the hot path, it inlines its steps. A string says why the tape must be run first."""
        if (run := self.run) is None:
            size = getattr(operands[0], "size", 0) + getattr(operands[-1], "size", 0)
            if (run := self._begin(key, size if out is None else out.size)) is None:
                return None
        elif run.owner != _get_ident() or run.device != get_device() or run.is_ending:
            return "the thread or the device has changed"
        known, key = run.known, (key,)
        for x in operands if out is None else (*operands, out):
            if (number := known.get(id(x))) is not None:
                key += number, x.shape
            elif (kind := type(x)) is ndarray:
                pointer, base, alignment = pointer_of(x), x.base, None
                address, memory = pointer.ptr, pointer.mem
                if (number := run.by_memory.get(id(memory))) is None:
                    if pointer.device_id != run.device or not is_private(memory):
                        return self._refuse("an array is shared with other code or another device")
                    run.by_memory[id(memory)] = number = len(run.origins)
                    run.origins.append(address)
                    run.arrays[number], alignment = x if base is None else base, address % ALIGNMENT
                if is_base := x is run.arrays[number]:
                    known[id(x)] = number
                offset, order = address - run.origins[number], x._c_contiguous or x.strides
                dtype = x.dtype  # whose `num` tells long from long long, which compare equal
                key += is_base, alignment, number, offset, x.shape, dtype, dtype.num, order
            elif kind in NUMBERS and (kind is not int or -(2**63) <= x < 2**63):
                key += (kind,)
            else:
                return None
        move: Any = run.stretch.next.get(key)
        if not move:
            if move is None:
                move = self._new_move(run, rule_for, call, operands, out) or False
                run.stretch.next[key] = move
            if not move:
                return self._refuse(_cause_of(call))
        if move.is_late[run.site is None]:
            return "the stretch is long enough"
        try:
            for position, kind in move.numbers:
                run.numbers.append(kind(operands[position]))
            if out is not None:
                stretch = move.stretch
            elif (
                (out := run.arrays.get(move.donor)) is not None
                and getrefcount(out) == ALONE + 1
                and not getweakrefcount(out)
                and out.shape == move.kind[0]
            ):
                stretch = move.variants[move.donor]
            else:
                out = None
                stretch, out = self._allocate(run, move)
                if stretch is None:
                    return out
        except (ArithmeticError, MemoryError, Warning):
            return None  # CuPy raises its own error, or finds the memory that the tape frees
        run.stretch = stretch
        return out if run.ending is None or run.ending.stretch is stretch else None

    def _allocate(self, run: Run, move: _Move) -> tuple[Stretch | None, Any]:
        """The variant and its result's array; or None, and what `_record` is to return."""
        if move.nbytes > NEGLIGIBLE:
            if (dead := run.dead()) == move.dead:
                released, run.added, run.peak = move.verdict
            else:
                for number in dead:
                    shape, dtype = run.results.get(number, (None, None))
                    if dtype is move.kind[1] and shape == move.kind[0] == run.arrays[number].shape:
                        stretch, move.donor = self._variant(move, number), number
                        return stretch, run.arrays[number]
                found = run.to_release(move.nbytes, dead, run.stretch.blank)
                if found is None and not run.is_captured:
                    for number in dead:
                        if run.can_hold(number, move.nbytes, run.address):
                            return self._variant(move, number), run.result_in(number, move.kind)
                    return None, _HOARDS
                if found is not None:
                    move.dead, move.verdict = dead, (found, run.added, run.peak)
                released = found or []
            if released:
                self.release(run, released)
        out = run.new_result(move.kind, move.nbytes, run.allocator)
        return None if out is None else move.stretch, out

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
        parent = run.stretch
        if parent.is_break_point is None:
            parent.rate_as_break_point(run.arrays.keys() - run.dead())
        views: dict[int, View] = {}
        for x in (x for x in (*operands, out) if type(x) is ndarray):
            number, address = run.by_memory[id(pointer_of(x).mem)], pointer_of(x).ptr
            view = View.of(number, address - run.origins[number], x.shape, x.dtype, x.strides)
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
        result = View.of(len(run.origins), 0, rule.shape, rule.dtype)
        if out is not None and (result := views[id(out)]).overlaps_itself:
            return None
        positions = [i for i, x in enumerate(operands) if type(x) is not ndarray]
        given = [
            views.get(id(x)) or Number(len(run.numbers) + positions.index(i), rule.detail[i])
            for i, x in enumerate(operands)
        ]
        alignments = tuple(o % ALIGNMENT for o in run.origins[len(parent.alignments) :])
        operation = Operation(rule, tuple(given), result)
        stretch = self.tree.grow(parent, operation, alignments + (0,) * (out is None))
        return _Move(stretch, size * rule.dtype.itemsize, alignments)

    def before_allocating(self, shape: Any, dtype: Any) -> None:
        """Comes before an array is allocated that is not a recorded result."""
        if self.run is None or self.is_busy:
            return
        with self.lock:
            if (run := self.run) is None or run.is_ending or run.is_captured:
                return
            try:
                self.is_busy, released = True, None
                size = shape if type(shape) is int else math.prod(shape)
                if (nbytes := int(size) * np.dtype(dtype).itemsize) <= NEGLIGIBLE:
                    return
                if released := run.to_release(nbytes, run.dead(), run.stretch.blank):
                    self.release(run, released)
            except TypeError:
                pass  # CuPy says what is wrong
            finally:
                self.is_busy = False
            if released is None:
                self.flush(_HOARDS)


TAPE = Tape()
