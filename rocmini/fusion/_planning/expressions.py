"""The elementwise work of one kernel, or of one site in a transform, as a formula."""

from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np

from rocmini.fft.engine import Apply, Operand
from rocmini.primitives.formulas import INPUTS, Term, weight
from rocmini.runtime.integers import ceil_div

from .graph import (
    ARRAY,
    ONLY_ITEM,
    OVERLAY,
    SCALAR,
    VIEW,
    Index,
    Mapping,
    Node,
    StridedSlot,
    source_mapping,
    wraps,
)

# The items False and True. A read of the second through a window tells who is inside the window.
INSIDE = Node(ARRAY, (2,), np.dtype(bool), (), StridedSlot("inside", (1,)))


class Window(NamedTuple):
    """A box in a frame."""

    starts: tuple[int, ...]
    shape: tuple[int, ...]


class Read(NamedTuple):
    """With a window, `mapping` counts from its corner, and positions outside it read item 0."""

    node: Node
    mapping: Mapping
    window: Window | None = None


class Limits(NamedTuple):
    """The largest expression that fits in an AMD GPU's registers."""

    arrays: int
    scalar_bytes: int
    weight: int
    windows: int = 0


class Expression:
    """Computes `results` at each position of a frame (an index space). `stops` are in memory."""

    def __init__(
        self, results: Iterable[Node], frame: tuple[int, ...], at: Mapping, stops: Container[Node]
    ) -> None:
        self.frame, self._stops = frame, stops
        self.terms: list[Term] = []
        self.reads: dict[Read, int] = {}
        self.scalars: list[Node] = []
        self._numbers: dict[Read | Term, int] = {}
        self.is_valid = True  # an `Index` cannot say "a roll of a slice"
        self.results = {node: self._lower(Read(node, at)) for node in results}

    def _lower(self, read: Read) -> int:
        if read.window and read.node is not INSIDE:
            read = self._widened(read)
        if read in self._numbers:
            return self._numbers[read]
        node, mapping, window = read
        if node.name == SCALAR:
            self.scalars.append(node)
            number = self._add(Term("scalar", node.dtype, (len(self.scalars) - 1,)))
        elif node.name == ARRAY or node.is_heavy or node in self._stops:
            number = self.reads[read] = self._add(Term("operand", node.dtype, (len(self.reads),)))
        elif node.name == VIEW:
            (source,), wrapped = node.sources, self.wraps(read)
            for own, n in zip(node.detail, source.shape):
                self.is_valid &= own.axis not in wrapped or node.shape[own.axis] == n
            number = self._lower(Read(source, source_mapping(node, mapping, source), window))
        elif node.name == OVERLAY:
            number = self._lower_overlay(read)
        else:
            given = []
            for source, dtype in zip(node.sources, node.detail):
                term = self._lower(Read(source, source_mapping(node, mapping, source), window))
                given.append(term if source.dtype == dtype else self._cast(term, dtype))
            is_cast = node.name == "cast"
            number = given[0] if is_cast else self._add(Term(node.name, node.dtype, (*given,)))
        self._numbers[read] = number
        return number

    def _widened(self, read: Read) -> Read:
        """Without its window, if the whole frame stays within the node."""
        assert read.window
        starts = read.window.starts
        mapping = tuple(
            i if i.axis is None else i._replace(start=i.start - i.step * starts[i.axis])
            for i in read.mapping
        )
        pairs = zip(mapping, read.node.shape)
        is_within = all(0 <= i.start < n and not wraps(i, n, self.frame) for i, n in pairs)
        return Read(read.node, mapping) if is_within else read

    def _lower_overlay(self, read: Read) -> int:
        (below, above), whole = read.node.sources, Window((0,) * len(self.frame), self.frame)
        if self.wraps(read):
            self.is_valid = False
            return self._lower(read._replace(node=below))
        outer = read.window or whole
        starts, shape, mapping = [*outer.starts], [*outer.shape], []
        for (axis, start, step), corner, n in zip(read.mapping, read.node.detail, above.shape):
            start -= corner
            if axis is None:
                first, end = 0, int(0 <= start < n)
            else:  # the positions i at which 0 <= start + step * i < n
                low, high = (-start, n - 1 - start)[:: 1 if step > 0 else -1]
                first, end = max(0, ceil_div(low, step)), min(shape[axis], high // step + 1)
                starts[axis], shape[axis] = starts[axis] + first, end - first
            if end <= first:
                return self._lower(read._replace(node=below))
            mapping.append(Index(axis, start + step * first, step) if n > 1 else ONLY_ITEM)
        window = Window(tuple(starts), tuple(shape))
        value = self._lower(Read(above, tuple(mapping), None if window == whole else window))
        if window == outer:
            return value
        is_inside = self._lower(Read(INSIDE, (Index(None, 1, 0),), window))
        otherwise = self._lower(read._replace(node=below))
        return self._add(Term("where", above.dtype, (is_inside, value, otherwise)))

    def _cast(self, term: int, dtype: np.dtype) -> int:
        return self._add(Term("cast", dtype, (term,)))

    def _add(self, term: Term) -> int:
        if term not in self._numbers:
            self._numbers[term] = len(self.terms)
            self.terms.append(term)
        return self._numbers[term]

    @property
    def weight(self) -> int:
        return sum(map(weight, self.terms))

    def wraps(self, read: Read) -> list[int]:
        """The axes of an array along which the frame wraps around, as in a roll."""
        frame = read.window.shape if read.window else self.frame
        lengths = enumerate(zip(read.mapping, read.node.shape))
        return [axis for axis, (index, n) in lengths if wraps(index, n, frame)]

    def fits(self, limits: Limits) -> bool:
        reads = [read for read in self.reads if read.node is not INSIDE]
        arrays = len(self.results) + sum(1 + len(self.wraps(read)) / 2 for read in reads)
        scalar_bytes = sum(max(4, scalar.dtype.itemsize) for scalar in self.scalars)
        windows = {read.window for read in self.reads if read.window}
        usage = arrays, scalar_bytes, self.weight, len(windows)
        return self.is_valid and all(n <= limit for n, limit in zip(usage, limits))

    def operand(self, read: Read, storage: StridedSlot) -> Operand:
        """The strides and the start of a read over the frame, ignoring any wrap-around."""
        strides, start = [0] * len(self.frame), 0
        for index, stride in zip(read.mapping, storage.strides):
            start += index.start * stride
            if index.axis is not None:
                strides[index.axis] = index.step * stride
        if read.window:
            start -= sum(corner * stride for corner, stride in zip(read.window.starts, strides))
        return Operand(storage.slot, tuple(strides), read.node.dtype, start)

    def hook(
        self,
        operands: dict[Read, Operand],
        result: Node | None = None,
        writes: Iterable[tuple[Node, Operand]] = (),
        scale: str | None = None,
    ) -> Apply:
        """The one read that has no operand is the kernel's own value, times the slot `scale`."""
        reads, terms = list(self.reads), []
        scalars = [(scalar.detail, scalar.dtype) for scalar in self.scalars]
        positions = {read: at for at, read in enumerate(operands)}
        if scale:
            (dtype,) = (read.node.dtype for read in reads if read not in operands)
            scalars.append((scale, real := np.finfo(dtype).dtype))
            terms = [Term("value", dtype), Term("scalar", real, (len(scalars) - 1,))]
        first = len(terms)
        for name, dtype, arguments in self.terms:
            if name == "operand" and (read := reads[arguments[0]]) in positions:
                arguments = (positions[read],)
            elif name == "operand":
                name, arguments = ("scale", (0, 1)) if scale else ("value", ())
            elif name not in INPUTS:
                arguments = tuple(first + argument for argument in arguments)
            terms.append(Term(name, dtype, arguments))
        return Apply(
            tuple(terms),
            None if result is None else first + self.results[result],
            tuple(operands.values()),
            tuple(scalars),
            tuple((first + self.results[node], array) for node, array in writes),
        )
