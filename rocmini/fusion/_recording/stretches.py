"""The sequences of operations that have been recorded, as a tree, and which are worth compiling.

Nothing here depends on a clock or on the disk, so a program makes the same choices on every run.
Work is counted in launches: an operation is one, and one more for each `LAUNCH_BYTES` it moves.
"""

import functools
import zlib
from collections.abc import Container, Hashable
from typing import Any

from rocmini.fusion._planning.graph import REDUCTION, TRANSFORM
from rocmini.runtime.deferring import LAUNCH_BYTES

from .operations import CONCATENATE, DOT, ROLL, Operation
from .plans import Fused, Job, Unfused, plan_unfused
from .views import View

_REPEATS = 3
# A program's first stretches are taken to be its main loop. Each few more double the work that the
# next must have done, up to the time of a compilation.
_FIRST_WORK, _DOUBLING, _MOST_WORK = 256, 4, 2**15
# The host's time, in launches: of CuPy's calls, and of a run, a recorded operation and a kernel.
_LAUNCHES = {REDUCTION: 2, DOT: 3, ROLL: 3.5, CONCATENATE: 3, TRANSFORM: 1.5}
_RUN, _RECORDING, _LAUNCH, _OPERATIONS_A_KERNEL = 3, 0.5, 0.6, 12
_ALLOCATING = 8  # a run's first operations, which find no dead result to reuse, and cost double
_UNHIDDEN = 0.25  # the part of the host's or the GPU's time that the other does not overlap
_WINDOW, _CONTEXT = 48, 8  # operations
_MAX_STRETCHES = 2**14


class Stretch:
    """A sequence of operations, which is a node of the tree."""

    def __init__(
        self,
        parent: "Stretch | None" = None,
        operation: Operation | None = None,
        alignments: tuple[int, ...] = (),
    ) -> None:
        """`alignments` are those of the buffers that this operation is the first to use."""
        self.parent, self.operation = parent, operation
        self.next: dict[Hashable, Any] = {}  # by the recorder's key for one more operation
        self.endings: dict[Hashable, Ending] = {}
        self.is_break_point: bool | None = None
        self.leads_to_hot = False  # whether a stretch that begins with this one is compiled
        self._crowding: tuple[int, int] = (_CONTEXT + 1, 0)
        self.length: int = parent.length + 1 if parent else 0
        self.alignments: tuple[int, ...] = parent.alignments + alignments if parent else ()
        self.blank: dict[int, View] = parent.blank if parent else {}  # as in `Job`
        self.work: float = parent.work if parent else 0
        if parent and operation:
            views, out = [*operation.reads, operation.out], operation.out
            self.work += 1 + sum(view.nbytes for view in views) / LAUNCH_BYTES
            self.blank = {
                buffer: first
                for buffer, first in self.blank.items()
                if all(first.spans(view) for view in views if view.buffer == buffer)
            }
            is_new = out.buffer >= len(parent.alignments)
            if is_new and out.is_dense and all(x.buffer != out.buffer for x in operation.reads):
                self.blank[out.buffer] = out

    def _last(self, count: int) -> list["Stretch"]:
        found, stretch = list[Stretch](), self
        while stretch.parent and len(found) < count:
            found.append(stretch)
            stretch = stretch.parent
        return found[::-1]

    def operations(self, count: int | None = None) -> list[Operation]:
        return [each.operation for each in self._last(count or self.length) if each.operation]

    def rate_as_break_point(self, in_use: Container[int]) -> None:
        """A long loop is broken where the fewest recent results are in use.

        That depends on the last few operations alone. So the loop is broken at the same point in
        every round, wherever the recording began, and its stretches repeat.
        """
        recent = self.operations(_CONTEXT)
        if len(recent) == _CONTEXT:
            text = repr([(each.rule.name, each.out.shape, each.out.dtype.char) for each in recent])
            results = {each.out.buffer for each in recent if each.out.buffer in in_use}
            self._crowding = len(results), zlib.crc32(text.encode())
        self.is_break_point = all(self._crowding <= each._crowding for each in self._last(_WINDOW))


class Ending:
    """A stretch that was run, with the state that its buffers had then."""

    def __init__(self, stretch: Stretch, held: frozenset[int], alive: frozenset[int]) -> None:
        self.stretch, self._held, self._alive = stretch, held, alive
        self.runs, self.is_hot, self.has_failed = 0, False, False
        self.error = ""  # of a failure that has yet to be reported
        self.plans: dict[Hashable, Fused] = {}  # by device, until they are bound

    def make_hot(self) -> None:
        self.is_hot = True
        for stretch in self.stretch._last(self.stretch.length):
            stretch.leads_to_hot = True

    def job(self) -> Job:
        stretch, blank = self.stretch, frozenset(self.stretch.blank)
        return Job(stretch.operations(), stretch.alignments, self._held, self._alive, blank)

    @functools.cached_property
    def gain(self) -> float:
        """The launches' worth of time that fusion should save, as far as that shows unplanned."""
        operations, touched, host = self.stretch.operations(), dict[int, int](), 0.0
        kernels, heavy_bytes = 1 + len(operations) / _OPERATIONS_A_KERNEL, 0
        for operation in operations:
            name, reads, out = operation.rule.name, operation.reads, operation.out
            host += _LAUNCHES.get(name, 1)
            kernels += name in (REDUCTION, DOT, TRANSFORM)
            heavy_bytes += sum(x.nbytes for x in (*reads, out)) if name == TRANSFORM else 0
            written = [out] * (out.buffer in self._alive)
            for view in (*(x for x in reads if x.buffer not in self.stretch.blank), *written):
                key = 2 * view.buffer + (view is out)
                touched[key] = max(touched.get(key, 0), view.nbytes)
        plain = max(host, self.stretch.work - len(operations))
        recorded = len(operations) + min(len(operations), _ALLOCATING)
        recording = _RUN + _RECORDING * recorded + _LAUNCH * kernels
        moving = (sum(touched.values()) + heavy_bytes) / LAUNCH_BYTES
        return plain - max(recording, moving) - _UNHIDDEN * min(recording, moving)

    @functools.cached_property
    def unfused(self) -> Unfused:
        return plan_unfused(self.job())


class Tree:
    def __init__(self) -> None:
        self.root, self._grown, self._hot = Stretch(), list[Stretch](), 0

    def grow(self, parent: Stretch, operation: Operation, alignments: tuple[int, ...]) -> Stretch:
        if len(self._grown) >= _MAX_STRETCHES:
            for old in self.root, *self._grown:  # or a cached plan would keep the whole tree alive
                old.next, old.endings = {}, {}
            self._grown.clear()
        self._grown.append(stretch := Stretch(parent, operation, alignments))
        return stretch

    def count(self, ending: Ending) -> bool:
        """Counts an unfused run. Returns whether the kernels should be compiled ahead by now."""
        ending.runs += 1
        if ending.gain <= 0:
            return False
        wanted = min(_FIRST_WORK * 2 ** min(self._hot / _DOUBLING, 32), _MOST_WORK)
        done = ending.runs * ending.stretch.work
        if ending.runs >= _REPEATS and done >= wanted:
            ending.make_hot()
            self._hot += 1
        return ending.runs >= 2 and 2 * done >= wanted
