"""Tracks what is in memory from one stage to the next, and plans the stages with no transform."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rocmini.fft.engine import Operand
from rocmini.primitives.formulas import INPUTS
from rocmini.runtime.cards.target import Target
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import c_strides
from rocmini.runtime.spec import Scratch, Step, Table

from .expressions import INSIDE, Expression, Limits, Read
from .graph import (
    ARRAY,
    REDUCTION,
    VIEW,
    Node,
    StridedSlot,
    Write,
    cast_to,
    identity,
    shifts_of,
    topological_order,
)
from .loops import Addressing, Guard, Wrap, plan_map, plan_reduction

LOOP_LIMITS = Limits(arrays=8, scalar_bytes=64, weight=400, windows=6)
# A reduction has two layouts, and keeps its functions' constants in registers through its loop.
_REDUCTION_LIMITS = LOOP_LIMITS._replace(weight=150, windows=1)
_SECTOR_BYTES, _LONG_ROW = 64, 256
_CHEAP = 40  # the weight of a small array's formula that each item of a large one may repeat
_LARGE = 2**16  # items

Stage = list[Step]  # launches that belong together, with summaries in the user's terms


def describe(expression: Expression) -> str:
    names = (term.name for term in expression.terms if term.name not in (*INPUTS, "cast"))
    return ", ".join(
        dict.fromkeys(name.removeprefix("small_").removesuffix("_by_number") for name in names)
    )


class Memory:
    """A write that would replace an item too early is diverted to scratch, and copied last."""

    def __init__(self, writes: Sequence[Write], target: Target) -> None:
        self.writes, self.target = {write.value: write for write in writes}, target
        self.order = topological_order(self.writes)
        self.stored: dict[Node, StridedSlot] = {
            node: node.detail for node in (*self.order, INSIDE) if node.name == ARRAY
        }
        self.cuts: set[Node] = set()  # stored before anything reads them
        self.reserved: set[Node] = set()  # what a stage that is being planned reads
        self.stages: list[Stage] = []
        self.constants: dict[str, Any] = {INSIDE.detail.slot: Table(np.array, ((False, True),))}
        self._allocations: list[Scratch] = []
        self._diverted: list[Node] = []
        self._choose_cuts()
        kept = self.cuts | self.writes.keys()
        self.wanted = dict.fromkeys(node for node in self.order if node in kept)  # still to store

    def _choose_cuts(self) -> None:
        reread = self._computed_apart()
        for node in self.order:
            sources = [source for source in node.sources if source.sources and not source.is_heavy]
            if node.name == REDUCTION and not self.input_of(node).fits(_REDUCTION_LIMITS):
                self.cuts.update(sources)
            if node.is_heavy or not node.sources:
                continue
            for source in sources if node.size >= _LARGE else ():
                if 8 * source.size <= node.size and self.expression([source]).weight > _CHEAP:
                    self.cuts.add(source)
            while sources and not (expression := self.expression([node])).fits(LOOP_LIMITS):
                longest = max(sources, key=lambda source: len(self.expression([source]).terms))
                self.cuts.add(longest)
                sources.remove(longest)
            if node in self.writes and node in reread and sources and len(expression.reads) > 1:
                self.cuts.add(node)

    def _computed_apart(self) -> set[Node]:
        """The nodes that a reduction, a slice or a broadcast would compute for itself."""
        found: set[Node] = set()
        for node in reversed(self.order):
            for source in node.sources:
                is_roll = node.name == VIEW and shifts_of(node.detail, source.shape, node.shape)
                is_apart = (node.name == VIEW and not is_roll) or node.shape != source.shape
                if node.name == REDUCTION or (not node.is_heavy and (is_apart or node in found)):
                    found.add(source)
        return found

    def expression(
        self, results: Sequence[Node], at: Any = None, through: Iterable[Node] = ()
    ) -> Expression:
        """Over the first result's shape. It loads cuts, except those in `results` or `through`."""
        frame = results[0].shape
        stops = self.stored.keys() | self.cuts.difference(results, through)
        return Expression(results, frame, at or identity(frame), stops)

    def input_of(self, node: Node, at: Any = None) -> Expression:
        (source,) = node.sources
        stops = self.stored.keys() | self.cuts
        return Expression([source], source.shape, at or identity(source.shape), stops)

    def fetch(self, expression: Expression, but: Node | None = None) -> None:
        """Stores the cuts that an expression reads."""
        for read in expression.reads:
            if read.node is not but:
                self.store(read.node)

    def allocate(self, slot: str, shape: tuple[int, ...], dtype: Any) -> None:
        self._allocations.append(Scratch(slot, shape, np.dtype(dtype)))

    def output_for(self, node: Node, pads: bool = False) -> Operand:
        """Where the next stage stores a node. `pads` aligns a temporary's rows to sectors."""
        if node in self.writes:
            storage = self.writes[node].array.detail
        else:
            shape = node.shape
            if pads and len(shape) > 1 and shape[-1] >= _LONG_ROW:
                items = _SECTOR_BYTES // node.dtype.itemsize  # unaligned columns are slow to store
                shape = (*shape[:-1], ceil_div(shape[-1], items) * items)
            slot = f"buffer_{len(self.stages)}_{len(self._allocations)}"
            self.allocate(slot, shape, node.dtype)
            storage = StridedSlot(slot, c_strides(shape))
        self.stored[node] = storage
        self.wanted.pop(node, None)
        return Operand(storage.slot, storage.strides, node.dtype)

    def hazards(self, nodes: Sequence[Node], expressions: Sequence[Expression]) -> list[Node]:
        """Those of a stage's results whose writes would replace an item that is still to be read.

        The stage itself may read an item in the one place that then replaces it.
        """
        writes = [self.writes[n] for n in nodes if n in self.writes and self.writes[n].overlapped]
        if not writes:
            return []
        read_later = self.reserved.union(topological_order(self.wanted, {*self.stored, *nodes}))
        return [
            value
            for value, array, overlapped in writes
            if not overlapped.isdisjoint(read_later)
            or any(
                read != Read(array, identity(array.shape)) or expression.frame != array.shape
                for expression in expressions
                for read in expression.reads
                if read.node in overlapped
            )
        ]

    def divert(self, node: Node) -> None:
        self._diverted.append(copy := cast_to(node, node.shape, node.dtype))
        self.writes[copy] = self.writes.pop(node)._replace(value=copy)

    def add(self, steps: Iterable[Step]) -> None:
        first, *rest = steps
        self.stages.append([first._replace(scratch=(*self._allocations, *first.scratch)), *rest])
        self._allocations = []

    def _loop_operands(self, expression: Expression) -> tuple[dict[Read, Operand], Addressing]:
        operands, wraps, guards, frame = {}, [], [], expression.frame
        for number, read in enumerate(expression.reads):
            storage = self.stored[read.node]
            operands[read] = expression.operand(read, storage)
            corner, shape = read.window or ((0,) * len(frame), frame)
            guards.append([Guard(a, corner[a], n) for a, n in enumerate(shape) if n < frame[a]])
            for axis in expression.wraps(read):
                (along, start, step), n = read.mapping[axis], read.node.shape[axis]
                assert along is not None
                first = ceil_div(n - start, step) if step > 0 else start // -step + 1
                jump = (-n if step > 0 else n) * storage.strides[axis]
                wraps.append(Wrap(number, along, corner[along] + first, jump))
        return operands, Addressing(wraps, guards)

    def _companions(self, node: Node) -> list[Node]:
        """The node, and the others that its kernel can store without diverting them."""
        barred: set[Node] = set()
        while True:
            nodes, at = [node], identity(node.shape)
            for other in self.wanted:
                if other is node or other in barred or other.is_heavy or other.shape != node.shape:
                    continue
                is_ready = all(
                    read.node in self.stored or (read.node in nodes and read[1:] == (at, None))
                    for read in self.expression([other]).reads
                )
                if is_ready and self.expression([*nodes, other]).fits(LOOP_LIMITS):
                    nodes.append(other)
            if not (waiting := {*self.hazards(nodes, [self.expression(nodes)])} - {node}):
                return nodes
            barred |= waiting

    def store(self, node: Node) -> None:
        """Stores a node with an elementwise kernel, unless it is in memory."""
        if node not in self.stored:
            self.fetch(self.expression([node]))
        if node in self.stored:
            return
        expression = self.expression(nodes := self._companions(node))
        for waiting in self.hazards(nodes, [expression]):
            self.divert(waiting)
        operands, addressing = self._loop_operands(expression)
        work = expression.hook(operands, writes=[(node, self.output_for(node)) for node in nodes])
        step = plan_map(work, addressing, expression.frame, self.target)
        text = describe(expression) or ("a copy" if operands else "a fill")
        self.add([step._replace(summary=f"{text}, on {expression.frame}")])

    def add_reduction(self, node: Node) -> None:
        self.fetch(self.input_of(node))
        expression, spec = self.input_of(node), node.detail
        if self.hazards([node], [expression]):
            self.divert(node)
        operands, addressing = self._loop_operands(expression)
        work, frame = expression.hook(operands, node.sources[0]), expression.frame
        step = plan_reduction(work, addressing, frame, spec, self.output_for(node), self.target)
        name = "mean" if spec.divisor > 1 else "sum" if spec.function == "add" else spec.function
        text, before = f"{name} of {frame} over {spec.axes}", describe(expression)
        self.add([step._replace(summary=text + f"; as it loads: {before}" * bool(before))])

    def store_the_rest(self) -> None:
        """Writes that replace nothing that another still reads come first."""
        while self.wanted or self._diverted:
            if not self.wanted:
                self.wanted, self._diverted = dict.fromkeys(self._diverted), []
            free = (node for node in self.wanted if not self.hazards([node], []))
            self.store(next(free, None) or next(iter(self.wanted)))
