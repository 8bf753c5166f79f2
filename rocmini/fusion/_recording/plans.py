"""The two ways to run a stretch of operations: on fused kernels, or one by one."""

import math
import operator
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.fusion._planning.scheduling import schedule
from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Step, Table

from .lowering import Address, lower
from .operations import Number, Operation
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
        return View(*placement.address(*x[:2]), *x[2:]) if isinstance(x, View) else x

    operations = [
        Operation(rule, tuple(map(placed, operands)), placed(out))
        for rule, operands, out in job.operations
    ]
    return Unfused(operations, placement.rooms.new)


class Fused(NamedTuple):
    steps: list[Step]
    slots: dict[str, Any]  # an `Address`, a `Number`, a `Table` or a constant for each
    zeroed: list[list[tuple[Address, int]]]  # the bytes to clear before each step
    new: list[int]


def plan_fused(job: Job, target: Target) -> Fused:
    graphs, given = lower(job.operations, job.alive, job.alignments)
    steps, slots, sizes, zeroed = [], dict[str, Any](given), dict[Hashable, int](), []
    for number, writes in enumerate(graphs):
        stages, constants = schedule(writes, target)
        names = {slot: f"{slot} {number}" for slot in constants}
        slots |= {names[slot]: constant for slot, constant in constants.items()}
        for step in (step for stage in stages for step in stage):
            zeroed.append(cleared := [])
            for slot, shape, dtype, is_zeroed in step.scratch:
                names[slot] = name = f"{slot} {number} {len(steps)}"
                slots[name] = Address(name, 0)  # type: ignore[arg-type]
                sizes[name] = math.prod(np.atleast_1d(shape).tolist()) * dtype.itemsize
                cleared += [name] * is_zeroed
            own = tuple(slot and names.get(slot, slot) for slot in step.slots)
            steps.append(step._replace(slots=own, scratch=()))
    slots = {slot: slots[slot] for step in steps for slot in step.slots if slot}
    addresses = {slot: found for slot, found in slots.items() if isinstance(found, Address)}
    uses = [{addresses[slot].buffer for slot in step.slots if slot in addresses} for step in steps]
    placement = _place(job, uses, sizes)
    slots |= {slot: placement.address(*found) for slot, found in addresses.items()}
    spans = [[(placement.address(name), sizes[name]) for name in names] for names in zeroed]
    return Fused(steps, slots, spans, placement.rooms.new)


class Bound:
    """A fused plan on a device. It holds tables and never a buffer."""

    def __init__(self, executor: Executor, plan: Fused) -> None:
        program, self.new = executor.bind(plan.steps), plan.new
        self.summaries = [step.summary for step in plan.steps]
        addresses = {s: x for s, x in plan.slots.items() if isinstance(x, Address)}
        numbers = {s: x.position for s, x in plan.slots.items() if isinstance(x, Number)}
        constants = {
            slot: executor.table(x) if isinstance(x, Table) else x
            for slot, x in (*plan.slots.items(), (None, None))
            if slot not in addresses and slot not in numbers
        }
        self.nbytes = program.nbytes + sum(getattr(x, "nbytes", 0) for x in constants.values())
        self._addresses, self._numbers = [*addresses.values()], [*numbers.values()]
        self._constants = [*constants.values()]
        order = {slot: i for i, slot in enumerate((*addresses, *numbers, *constants))}
        self._launches = [
            (zeroed, launch, blocks, operator.itemgetter(*map(order.get, step.slots), -1), fixed)
            for step, zeroed, (launch, blocks, fixed) in zip(
                plan.steps, plan.zeroed, program.launches(), strict=True
            )
        ]

    def calls(
        self, gpu: Any, origins: Sequence[int], numbers: Sequence[Any], stream: Any
    ) -> list[tuple[Any, ...]]:
        """Functions with their arguments. `origins` has the address of each buffer, the new too."""
        values = [origins[buffer] + offset for buffer, offset in self._addresses]
        values += map(numbers.__getitem__, self._numbers)
        values += self._constants
        calls = []
        for zeroed, launch, blocks, pick, fixed in self._launches:
            for (buffer, offset), size in zeroed:
                calls.append(gpu.native_clear(origins[buffer] + offset, size, stream))
            calls += gpu.native_launch(launch, blocks, pick(values)[:-1] + fixed, stream)
        return calls
