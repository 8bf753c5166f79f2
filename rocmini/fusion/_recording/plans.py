"""The two ways to run a stretch of operations: on fused kernels, or one by one."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.fusion._planning.scheduling import schedule
from rocmini.runtime.cards.target import Target
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Step

from .lowering import Address, lower
from .operations import Operation
from .rooms import Rooms, Spare, assign_rooms
from .views import View

ALIGNMENT = 32  # bytes: a pair of the largest items. No plan depends on an address beyond that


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


def plan_fused(job: Job, target: Target) -> Fused:
    graphs, given = lower(job.operations, job.alive, job.alignments)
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
    return Fused(steps, slots, new, zeroed)
