"""The elementwise work of one kernel, or of one site in a transform, as a formula."""

from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np

from rocmini.fft.engine import Apply, Operand
from rocmini.primitives.formulas import INPUTS, Term, weight

from .graph import ARRAY, SCALAR, VIEW, Mapping, Node, StridedSlot, source_mapping, wraps


class Read(NamedTuple):
    node: Node
    mapping: Mapping


class Limits(NamedTuple):
    """The largest expression that fits in an AMD GPU's registers."""

    arrays: int
    scalar_bytes: int
    weight: int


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
        self.results = {node: self._lower(node, at) for node in results}

    def _lower(self, node: Node, mapping: Mapping) -> int:
        read = Read(node, mapping)
        if read in self._numbers:
            return self._numbers[read]
        if node.name == SCALAR:
            self.scalars.append(node)
            number = self._add(Term("scalar", node.dtype, (len(self.scalars) - 1,)))
        elif node.name == ARRAY or node.is_heavy or node in self._stops:
            number = self.reads[read] = self._add(Term("operand", node.dtype, (len(self.reads),)))
        elif node.name == VIEW:
            if node.size < node.sources[0].size and self.wraps(read):
                self.is_valid = False
            number = self._lower(node.sources[0], source_mapping(node, mapping, node.sources[0]))
        else:
            given = []
            for source, dtype in zip(node.sources, node.detail):
                term = self._lower(source, source_mapping(node, mapping, source))
                given.append(term if source.dtype == dtype else self._cast(term, dtype))
            is_cast = node.name == "cast"
            number = given[0] if is_cast else self._add(Term(node.name, node.dtype, (*given,)))
        self._numbers[read] = number
        return number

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
        lengths = enumerate(zip(read.mapping, read.node.shape))
        return [axis for axis, (index, n) in lengths if wraps(index, n, self.frame)]

    def fits(self, limits: Limits) -> bool:
        arrays = len(self.results) + sum(1 + len(self.wraps(read)) / 2 for read in self.reads)
        scalar_bytes = sum(max(4, scalar.dtype.itemsize) for scalar in self.scalars)
        usage = arrays, scalar_bytes, self.weight
        return self.is_valid and all(n <= limit for n, limit in zip(usage, limits))

    def operand(self, read: Read, storage: StridedSlot) -> Operand:
        """The strides and the start of a read over the frame, ignoring any wrap-around."""
        strides, start = [0] * len(self.frame), 0
        for index, stride in zip(read.mapping, storage.strides):
            start += index.start * stride
            if index.axis is not None:
                strides[index.axis] = index.step * stride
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
