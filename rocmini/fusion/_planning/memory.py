"""Tracks what is in memory from one stage to the next, and plans the stages with no transform."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.fft.engine import Operand
from rocmini.primitives.formulas import INPUTS
from rocmini.runtime.cards.target import Target
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import c_strides
from rocmini.runtime.spec import Scratch, Step

from .expressions import Expression, Limits, Read
from .graph import ARRAY, Node, StridedSlot, identity, topological_order
from .loops import Wrap, plan_map, plan_sum

LOOP_LIMITS = Limits(arrays=8, scalar_bytes=64, weight=400)
_PLAIN_NAMES = {"small_power": "power", "clamp": "clip", "divide_by_real": "divide"}
_SECTOR_BYTES, _LONG_ROW = 64, 256

Stage = list[Step]  # launches that belong together, with summaries in the user's terms


class Write(NamedTuple):
    """A result that goes into an array of the user's."""

    value: Node  # of the array's shape and dtype
    array: Node
    overlapped: tuple[Node, ...]  # the recorded arrays that share memory with it


class HazardError(Exception):
    """A stage would read what the write has already replaced."""


def describe(expression: Expression) -> str:
    names = (term.name for term in expression.terms if term.name not in (*INPUTS, "cast"))
    plain = (_PLAIN_NAMES.get(name, name) for name in names)
    return ", ".join(dict.fromkeys(plain))


class Memory:
    def __init__(self, results: Sequence[Node], write: Write | None, target: Target) -> None:
        self.order = topological_order([*results, *([write.value] if write else [])])
        if write:
            write = write._replace(overlapped=tuple(n for n in write.overlapped if n in self.order))
        self.write, self.target = write, target
        self.stored: dict[Node, StridedSlot] = {n: n.detail for n in self.order if n.name == ARRAY}
        self.results = {node: f"result_{i}" for i, node in enumerate(results)}
        self.wanted = dict.fromkeys([*results, *([write.value] if write else [])])  # still to store
        self.cuts: set[Node] = set()  # stored only to shorten the expressions that read them
        self.stages: list[Stage] = []
        self.constants: dict[str, Any] = {}
        self._allocations: list[Scratch] = []
        self._cut_long_expressions()

    def _cut_long_expressions(self) -> None:
        for node in self.order:
            if node.is_heavy or not node.sources:
                continue
            sources = [source for source in node.sources if source.sources and not source.is_heavy]
            sources.sort(key=lambda source: len(self.expression([source]).terms))
            while sources and not self.expression([node]).fits(LOOP_LIMITS):
                self.cuts.add(sources.pop())
        self.wanted = dict.fromkeys(n for n in self.order if n in self.cuts) | self.wanted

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
        for node, _ in expression.reads:
            if node not in self.stored and node is not but:
                self.store([node])

    def allocate(self, slot: str, shape: tuple[int, ...], dtype: Any) -> None:
        self._allocations.append(Scratch(slot, shape, np.dtype(dtype)))

    def output_for(self, node: Node, pads: bool = False) -> Operand:
        """Where the next stage stores a node. `pads` aligns a temporary's rows to sectors."""
        if self.write and node is self.write.value:
            storage = self.write.array.detail
        else:
            shape = node.shape
            if pads and node not in self.results and len(shape) > 1 and shape[-1] >= _LONG_ROW:
                items = _SECTOR_BYTES // node.dtype.itemsize  # unaligned columns are slow to store
                shape = (*shape[:-1], ceil_div(shape[-1], items) * items)
            slot = self.results.get(node) or f"buffer_{len(self.stages)}_{len(self._allocations)}"
            self.allocate(slot, shape, node.dtype)
            storage = StridedSlot(slot, c_strides(shape))
        self.stored[node] = storage
        self.wanted.pop(node, None)
        return Operand(storage.slot, storage.strides, node.dtype)

    def check_order(self, expression: Expression, is_writing: bool) -> None:
        """Raises `HazardError` if a stage would read an item that the write has replaced."""
        if self.write is None:
            return
        value, array, overlapped = self.write
        for read in expression.reads:
            if read.node in overlapped and (
                value in self.stored
                or (is_writing and read != (array, identity(array.shape)))
                or (is_writing and expression.frame != array.shape)
            ):
                raise HazardError

    def add(self, steps: Iterable[Step]) -> None:
        first, *rest = steps
        self.stages.append([first._replace(scratch=(*self._allocations, *first.scratch)), *rest])
        self._allocations = []

    def _loop_operands(self, expression: Expression) -> tuple[dict[Read, Operand], list[Wrap]]:
        operands, wraps = {}, []
        for number, read in enumerate(expression.reads):
            storage = self.stored[read.node]
            operands[read] = expression.operand(read, storage)
            for axis in expression.wraps(read):
                (along, start, step), n = read.mapping[axis], read.node.shape[axis]
                assert along is not None
                first = ceil_div(n - start, step) if step > 0 else start // -step + 1
                wraps.append(
                    Wrap(number, along, first, (-n if step > 0 else n) * storage.strides[axis])
                )
        return operands, wraps

    def store(self, nodes: Sequence[Node]) -> None:
        """Stores nodes of one shape with one elementwise kernel."""
        self.fetch(self.expression(nodes))
        if not (nodes := [node for node in nodes if node not in self.stored]):
            return
        expression = self.expression(nodes)
        self.check_order(expression, self.write is not None and self.write.value in nodes)
        operands, wraps = self._loop_operands(expression)
        work = expression.hook(operands, writes=[(node, self.output_for(node)) for node in nodes])
        step = plan_map(work, wraps, expression.frame, self.target)
        self.add(
            [step._replace(summary=f"{describe(expression) or 'a copy'}, on {expression.frame}")]
        )

    def add_sum(self, node: Node) -> None:
        self.fetch(self.input_of(node))
        expression = self.input_of(node)
        self.check_order(expression, False)
        operands, wraps = self._loop_operands(expression)
        work, frame = expression.hook(operands, node.sources[0]), expression.frame
        step = plan_sum(work, wraps, frame, node.detail, self.output_for(node), self.target)
        text = f"{'sum' if node.detail.divisor == 1 else 'mean'} of {frame} over {node.detail.axes}"
        before = describe(expression)
        self.add([step._replace(summary=text + f"; as it loads: {before}" * bool(before))])

    def store_the_rest(self) -> None:
        """Results of one shape share a kernel. The write comes last."""
        while self.wanted:
            *others, last = self.wanted
            first = next((n for n in others if n.shape != last.shape), (others or [last])[0])
            nodes = [first]
            for node in self.wanted:
                if node is not first and node.shape == first.shape:
                    joined = [*nodes, node]
                    below = topological_order(
                        source for member in joined for source in member.sources
                    )
                    if self.cuts.intersection(joined).isdisjoint(below):
                        nodes = joined if self.expression(joined).fits(LOOP_LIMITS) else nodes
            self.store(nodes)
