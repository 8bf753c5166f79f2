"""The two ways to run a stretch of operations: on fused kernels, or one by one."""

import functools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.fft.engine import Request, problem_for, schedule_of
from rocmini.fusion._planning.graph import TRANSFORM
from rocmini.fusion._planning.scheduling import schedule
from rocmini.runtime.cards.target import Target
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Step

from .lowering import Address, lower
from .operations import Operation
from .rooms import Rooms, Spare, assign_rooms
from .views import View

ALIGNMENT = 32  # bytes: a pair of the largest items. No plan depends on an address beyond that
_PADDING = 16  # padded rows and partial sums may take this part of an array
_LITTLE = 2**16  # bytes of scratch


class Job(NamedTuple):
    """Operations, and the state of their buffers. One that is not held has no memory."""

    operations: Sequence[Operation]
    alignments: Sequence[int]
    held: frozenset[int]
    alive: frozenset[int]
    blank: frozenset[int]  # the first operation on each replaces all that is ever read of it

    def views(self) -> Iterator[View]:
        for operation in self.operations:
            yield from (*operation.reads, operation.out)


class _Placement(NamedTuple):
    rooms: Rooms
    shifts: dict[int, int]  # from its room to the origin of a buffer that is not held

    def address(self, buffer: Any, offset: int = 0) -> Address:
        return Address(self.rooms.of.get(buffer, buffer), self.shifts.get(buffer, 0) + offset)


def _place(job: Job, uses: Sequence[set[Any]], scratch: dict[Hashable, int]) -> _Placement:
    firsts, spares, shifts, sizes = dict[int, View](), {}, {}, dict(scratch)
    for view in job.views():
        firsts.setdefault(view.buffer, view)
    for buffer, view in firsts.items():
        (low, high), alignment = view.span, job.alignments[buffer]
        if buffer not in job.held:
            shifts[buffer] = ceil_div(-low, ALIGNMENT) * ALIGNMENT + alignment
            sizes[buffer] = shifts[buffer] + high
        elif view.is_dense and low == alignment == 0:
            spares[buffer] = Spare(high, buffer in job.blank, buffer not in job.alive)
    return _Placement(assign_rooms(uses, sizes, spares, len(job.alignments)), shifts)


def are_needed(operations: Sequence[Operation], alive: Iterable[int]) -> list[bool]:
    wanted, found = {*alive}, []
    for operation in reversed(operations):
        found.append(is_needed := operation.out.buffer in wanted)
        wanted.update(view.buffer for view in operation.reads if is_needed)
    return found[::-1]


class Unfused(NamedTuple):
    operations: list[Operation]  # on the held buffers and the new ones
    new: list[int]  # their sizes


def plan_unfused(job: Job) -> Unfused:
    uses = [{view.buffer for view in (*each.reads, each.out)} for each in job.operations]
    placement = _place(job, uses, {})

    def placed(x: Any) -> Any:
        if not isinstance(x, View):
            return x
        buffer, offset = placement.address(x.buffer, x.offset)
        return x._replace(buffer=buffer, offset=offset)

    operations = [
        Operation(rule, tuple(map(placed, operands)), placed(out))
        for rule, operands, out in job.operations
    ]
    return Unfused(operations, placement.rooms.new)


class Fused(NamedTuple):
    steps: list[Step]
    slots: dict[str, Any]  # an `Address`, a `Number`, a `Table` or a constant for each
    new: list[int]  # the sizes of the buffers to allocate
    zeroed: int  # the size of the last of those, if it must be cleared first
    unused: dict[int, int]  # the sizes of dead results whose memory is best released first

    @property
    def added(self) -> int:
        return sum(self.new) - sum(self.unused.values())


@functools.lru_cache(1024)
def scratch_of(request: Request, target: Target) -> int:
    """The bytes that a transform needs on its own."""
    return sum(size for _, size in schedule_of(problem_for(request), target).scratch)


def plan_fused(job: Job, target: Target, room: int) -> Fused:
    """`room` is the memory that the unfused program would have to spare, in bytes.

    Shorter graphs store more values in the program's own arrays, and so need less scratch. If
    none fits, the longest of those that need the least is taken.
    """
    requests = [each.rule.detail for each in job.operations if each.rule.name == TRANSFORM]
    room += max((scratch_of(request, target) for request in requests), default=0)
    margin = max(view.nbytes for view in job.views()) // _PADDING
    plans, longest = list[Fused](), len(job.operations)
    while True:
        plans.append(plan := _plan(job, target, longest))
        if plan.added <= room + margin:
            return plan
        if longest == 1:
            least = min(plan.added for plan in plans)
            return next(plan for plan in plans if plan.added <= least + margin)
        longest = ceil_div(longest, 2)


def _plan(job: Job, target: Target, longest: int) -> Fused:
    graphs, given = lower(job.operations, job.alive, job.alignments, longest)
    steps, slots, sizes = list[Step](), dict[str, Any](given), dict[Hashable, int]()
    zeroed, starts = 0, {}
    for number, writes in enumerate(graphs):
        stages, constants = schedule(writes, target)
        names = {slot: f"{slot} {number}" for slot in constants}
        slots |= {names[slot]: constant for slot, constant in constants.items()}
        for step in (step for stage in stages for step in stage):
            for slot, shape, dtype, is_zeroed in step.scratch:
                names[slot] = name = f"{slot} {number} {len(steps)}"
                size = math.prod(np.atleast_1d(shape).tolist()) * dtype.itemsize
                slots[name] = Address(name, 0)
                if is_zeroed:
                    starts[name], zeroed = zeroed, zeroed + ceil_div(size, ALIGNMENT) * ALIGNMENT
                else:
                    sizes[name] = size
            own = tuple(slot and names.get(slot, slot) for slot in step.slots)
            steps.append(step._replace(slots=own, scratch=()))
    slots = {slot: slots[slot] for step in steps for slot in step.slots if slot}
    addresses = {slot: found for slot, found in slots.items() if isinstance(found, Address)}
    uses = [{addresses[slot].buffer for slot in step.slots if slot in addresses} for step in steps]
    placement = _place(job, uses, sizes)
    new = placement.rooms.new + [zeroed] * bool(zeroed)
    slots |= {slot: placement.address(*found) for slot, found in addresses.items()}
    slots |= {s: Address(len(job.alignments) + len(new) - 1, start) for s, start in starts.items()}
    used = {found.buffer for found in slots.values() if isinstance(found, Address)}
    idle = (job.held & job.blank) - job.alive - used if sum(new) > _LITTLE else frozenset()
    unused = {view.buffer: view.nbytes for view in [*job.views()][::-1] if view.buffer in idle}
    return Fused(steps, slots, new, zeroed, unused)
