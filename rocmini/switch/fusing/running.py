"""Runs a stretch of operations exactly once, whatever interrupts it.

Python handles a signal only between bytecodes. So the launches are first made into a list, which
changes nothing and can be begun again, and then one loop in C makes them all.
"""

import _signal  # type: ignore[import-not-found]  # `signal` makes an enum of every handler
import gc
import itertools
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from rocmini.fusion.engine import Ending, Number, Operation, Stretch, View, are_needed
from rocmini.runtime.replacing import exhaust

from .binding import Bound
from .buffers import Buffers, allocate, array_at, cupy, pointer_of

get_device, get_stream = cupy.cuda.runtime.getDevice, cupy.cuda.get_current_stream
_SIGNALS = sorted(_signal.valid_signals())


class Run(Buffers):
    """The operations that are pending. One thread recorded them, on one stream."""

    is_ending = is_captured = False
    allocator = staticmethod(allocate)
    site: Any = None  # where it began, unless it is a decorated function's
    ending: Ending | None = None
    launches: Iterator[Any] | None = None  # once they are ready
    summaries: Sequence[str] = ()  # of its fused kernels
    _held = 0  # buffers, when it ended
    _scratch: Any = None
    _done: list[Any] | None = None  # an item for each operation that has run unfused

    def __init__(self, root: Stretch, stream: Any, address: int) -> None:
        Buffers.__init__(self)
        self.stretch, self.stream, self.address = root, stream, address
        self.owner, self.device = threading.get_ident(), get_device()
        self.numbers: list[Any] = []

    def end(self) -> Ending:
        """Its answer changes only if buffers have been released for a plan that then failed."""
        if self.ending is None or len(self.arrays) < self._held:
            stretch = self.ending.stretch if self.ending else self.stretch
            stream = None if self.is_captured else self.address
            held, dead = state = self.state(len(stretch.alignments), stream)
            if (ending := stretch.endings.get(state)) is None:
                alive = frozenset(held).difference(dead)
                ending = stretch.endings[state] = Ending(stretch, frozenset(held), alive)
            self.ending, self._held = ending, len(self.arrays)
        return self.ending

    def prepare(self, ending: Ending, bound: Bound) -> None:
        """It leaves `launches` as it is if there is no memory for the scratch."""
        origins, scratch = self.origins[: len(ending.stretch.alignments)], []
        for number in bound.unused:
            self.release(number)
        try:
            for size in bound.new:
                scratch.append(pointer := allocate(size))
                origins.append(pointer.ptr)
        except MemoryError:
            return
        calls = bound.calls(origins, self.numbers, SimpleNamespace(ptr=self.address))
        launches = itertools.starmap(operator.call, calls)
        if self.launches is None:
            self._scratch, self.summaries, self.launches = scratch, bound.summaries, launches

    @property
    def has_begun_unfused(self) -> bool:
        return self._done is not None

    def lacks_room_unfused(self) -> bool:
        """Whether CuPy's kernels would need more memory than they do in the unfused program."""
        return not self.has_begun_unfused and sum(self.end().unfused.new) > self.room

    def run_unfused(self) -> None:
        ending = self.end()
        self._run_each(ending.stretch, *ending.unfused)
        self.launches = iter(())

    def catch_up(self) -> None:
        """Runs the operations so far in their own buffers. The recording can go on after that."""
        if not self.is_ending:
            self._run_each(self.stretch, self.stretch.operations(), ())

    def _run_each(self, stretch: Stretch, operations: list[Operation], new: Sequence[int]) -> None:
        """CuPy runs no Python after a ufunc's launch. The other operations can be repeated."""
        is_needed, first_new = [True] * len(operations), len(stretch.alignments)
        if self._done is None:
            self._scratch, self._done = {}, []
        elif self.is_ending:  # the program may have dropped results for which there was no memory
            is_needed = are_needed(stretch.operations(), self.arrays.keys() - self.dead())
        done, scratch = self._done, self._scratch
        arrays: dict[View, Any] = {}  # CuPy copies an operand that overlaps another array

        def origin(number: int) -> Any:
            if number < first_new:
                pointer = pointer_of(self.arrays[number])
                return pointer + (self.origins[number] - pointer.ptr)
            if number not in scratch:
                scratch[number] = allocate(new[number - first_new])
            return scratch[number]

        def given(x: View | Number) -> Any:
            if isinstance(x, Number):
                return self.numbers[x.position]
            if x not in arrays:
                arrays[x] = array_at(origin(x.buffer) + x.offset, x.shape, x.dtype, x.strides)
            return arrays[x]

        for (rule, operands, out), is_wanted in [*zip(operations, is_needed)][len(done) :]:
            if is_wanted:
                call = itertools.starmap(rule.unfused, [[*map(given, (*operands, out))]])
                done.extend(map(id, call))  # since the result would keep its memory in use
            else:
                done.append(None)

    def undisturbed(self, job: Callable[[], None], *changes: tuple[Any, str, Any]) -> None:
        """Runs a job on this stream, with attributes changed, and none of the program's code.

        A signal handler or a finalizer might read an array that the job has yet to fill.
        """
        caught: list[tuple[int, Any]] = []
        handlers = {
            number: handler
            for number, handler in zip(_SIGNALS, map(_signal.getsignal, _SIGNALS))
            if callable(handler) and handler is not _signal.default_int_handler
            if threading.current_thread() is threading.main_thread()
        }
        do: list[Any] = [(_signal.signal, n, lambda *given: caught.append(given)) for n in handlers]
        undo: list[Any] = [(_signal.signal, *pair) for pair in handlers.items()]
        do += [(gc.disable,), *((setattr, *change) for change in changes)]
        undo += [(gc.enable,)] * gc.isenabled()
        undo += [(setattr, owner, name, getattr(owner, name)) for owner, name, _ in changes]
        if get_device() != self.device:
            do.append((cupy.cuda.runtime.setDevice, self.device))
            undo.append((cupy.cuda.runtime.setDevice, get_device()))
        if get_stream(self.device) is not self.stream:
            do.append((self.stream.use,))
            undo.append((get_stream(self.device).use,))
        undoing = itertools.starmap(operator.call, undo[::-1])
        try:
            try:
                exhaust(itertools.starmap(operator.call, do))
                job()
            finally:
                exhaust(undoing)
        finally:  # again, in case an interrupt came just before
            exhaust(undoing)
            for number, frame in caught:
                handlers[number](number, frame)
