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

from rocmini.fusion.engine import Ending, Number, Stretch, View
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
    _scratch: list[Any] | None = None
    _done: list[Any] | None = None  # an item for each operation that has run unfused

    def __init__(self, root: Stretch, stream: Any, address: int) -> None:
        Buffers.__init__(self)
        self.stretch, self.stream, self.address = root, stream, address
        self.owner, self.device = threading.get_ident(), get_device()
        self.numbers: list[Any] = []

    def end(self) -> Ending:
        if self.ending is None:
            stretch, stream = self.stretch, None if self.is_captured else self.address
            held, dead = state = self.state(len(stretch.alignments), stream)
            if (ending := stretch.endings.get(state)) is None:
                alive = frozenset(held).difference(dead)
                ending = stretch.endings[state] = Ending(stretch, frozenset(held), alive)
            self.ending = ending
        return self.ending

    def prepare(self, ending: Ending, bound: Bound) -> None:
        """It leaves `launches` as it is if there is no memory for the scratch."""
        origins, scratch = self.origins[: len(ending.stretch.alignments)], []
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
        return bool(self._done)

    def run_unfused(self) -> None:
        """CuPy runs no Python after a ufunc's launch. The other operations can be repeated."""
        assert self.ending
        operations, new = self.ending.unfused
        if not (done := self._done):
            self._scratch, self._done = [*map(allocate, new)], (done := [])
        origins = {
            number: (pointer := pointer_of(array)) + (self.origins[number] - pointer.ptr)
            for number, array in self.arrays.items()
        }
        origins.update(enumerate(self._scratch or (), len(self.ending.stretch.alignments)))
        arrays: dict[View, Any] = {}  # CuPy copies an operand that overlaps another array

        def given(x: View | Number) -> Any:
            if isinstance(x, Number):
                return self.numbers[x.position]
            if x not in arrays:
                arrays[x] = array_at(origins[x.buffer] + x.offset, x.shape, x.dtype, x.strides)
            return arrays[x]

        for rule, operands, out in operations[len(done) :]:
            done.extend(itertools.starmap(rule.unfused, [[*map(given, (*operands, out))]]))
        self.launches = iter(())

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
