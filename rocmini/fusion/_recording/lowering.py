"""Turns operations on views of memory into graphs of values.

What has been written to a buffer is a list of disjoint layers. A read takes its value from them if
it can. If not, the graph ends there, its layers are stored, and the next graph reads memory.
"""

import math
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.fusion._planning import graph
from rocmini.fusion._planning.graph import ONLY_ITEM, Index, Node, StridedSlot, Write
from rocmini.runtime.spec import Table

from .operations import CONCATENATE, DOT, ROLL, Number, Operation
from .views import Location, View, locate

_MAX_LAYERS = 16  # of a buffer
_UNROLLED_TERMS = 4
_BY_NUMBER = "multiply", "divide"  # for which CuPy's kernels may round differently
_BOOL = np.dtype(bool)


class Address(NamedTuple):
    buffer: Any  # its number, or the name of a temporary
    offset: int


class Lowered(NamedTuple):
    graphs: list[list[Write]]
    slots: dict[str, Address | Number | Table | np.generic]


class _Layer(NamedTuple):
    view: View
    value: Node


class _Box(NamedTuple):
    """Along one axis: `count` positions, `step` apart."""

    start: int
    step: int
    count: int  # type: ignore[assignment]


class _NeedsMemoryError(Exception):
    """The graph so far must be stored before this operation."""


def _marks(n: int, box: _Box, later_axes: int) -> np.ndarray:
    marks = np.zeros((n, *[1] * later_axes), bool)
    marks[box.start + box.step * np.arange(box.count)] = True
    return marks


def _viewed(node: Node, shape: tuple[int, ...], mapping: graph.Mapping) -> Node:
    is_same = shape == node.shape and mapping == graph.identity(shape)
    return node if is_same else Node(graph.VIEW, shape, node.dtype, (node,), mapping)


def _applied(name: str, dtype: np.dtype, *sources: Node) -> Node:
    shape = np.broadcast_shapes(*(source.shape for source in sources))
    return Node(name, shape, dtype, sources, tuple(source.dtype for source in sources))


def _boxes(location: Location, inner: View) -> list[_Box]:
    boxes = []
    for axis, start, step in location.mapping:
        count = 1 if axis is None else inner.shape[axis]
        boxes.append(_Box(min(start, start + step * (count - 1)), abs(step) or 1, count))
    return boxes


def _overlaid(below: Node, layer: _Layer, location: Location) -> Node:
    boxes, mapping = _boxes(location, layer.view), [ONLY_ITEM] * len(layer.view.shape)
    if location.part or any(box.step > 1 for box in boxes):
        raise _NeedsMemoryError
    for along, ((axis, start, step), box) in enumerate(zip(location.mapping, boxes)):
        if axis is not None:
            mapping[axis] = Index(along, start - box.start, step)
    above = _viewed(layer.value, tuple(box.count for box in boxes), tuple(mapping))
    corner = tuple(box.start for box in boxes)
    return Node(graph.OVERLAY, below.shape, below.dtype, (below, above), corner)


def _side_by_side(sources: Sequence[Node], out: View, axis: int) -> list[_Layer]:
    layers, offset = [], out.offset
    for source in sources:
        view = View.of(out.buffer, offset, source.shape, out.dtype, out.strides)
        layers.append(_Layer(view, graph.cast_to(source, source.shape, out.dtype)))
        offset += source.shape[axis] * out.strides[axis]
    return layers


class _Lowering:
    def __init__(self, alignments: Sequence[int]) -> None:
        self.alignments, self.lowered = alignments, Lowered([], {})
        self.layers: dict[int, list[_Layer]] = {}
        self._arrays: dict[View, Node] = {}
        self._views: dict[Node, View] = {}

    def _slot(self, content: Any) -> str:
        self.lowered.slots[slot := f"given_{len(self.lowered.slots)}"] = content
        return slot

    def _number(self, number: Number | np.generic) -> Node:
        return Node(graph.SCALAR, (), number.dtype, (), self._slot(number))

    def _array(self, view: View) -> Node:
        if view not in self._arrays:
            size, slot = view.dtype.itemsize, self._slot(Address(view.buffer, view.offset))
            pairs_align = (self.alignments[view.buffer] + view.offset) % (2 * size) == 0
            storage = StridedSlot(slot, tuple(s // size for s in view.strides), pairs_align)
            self._arrays[view] = node = Node(graph.ARRAY, view.shape, view.dtype, (), storage)
            self._views[node] = view
        return self._arrays[view]

    def _overlapping(self, view: View) -> list[_Layer]:
        return [layer for layer in self.layers.get(view.buffer, ()) if layer.view.overlaps(view)]

    def _read(self, view: View) -> Node:
        if not (layers := self._overlapping(view)):
            return self._array(view)
        own, value = layers[0]
        if location := locate(view, own):
            if location.part:
                value = _applied(location.part, view.dtype, value)
            return _viewed(value, view.shape, location.mapping)
        is_reshaped = (view.span, view.dtype) == (own.span, own.dtype)
        if is_reshaped and view.is_in_c_order and own.is_in_c_order:
            return self._reshaped(value, view.shape)
        return self._tiled(view, layers)

    def _reshaped(self, value: Node, shape: tuple[int, ...]) -> Node:
        """The same formula, on its arrays in the new shape."""
        made: dict[Node, Node] = {}
        order = graph.topological_order([value])
        small = {node for node in order if node.size == 1 or node.is_heavy}
        for node in graph.topological_order([value], small):
            if node.size == 1:
                made[node] = _viewed(node, (), (ONLY_ITEM,) * len(node.shape))
            elif (
                node.size < value.size or node.is_heavy or node.name in (graph.VIEW, graph.OVERLAY)
            ):
                raise _NeedsMemoryError
            elif node.name != graph.ARRAY:
                sources = tuple(made[source] for source in node.sources)
                made[node] = Node(node.name, shape, node.dtype, sources, node.detail)
            elif (view := self._views.get(node)) and view.is_in_c_order:
                made[node] = self._array(View.of(view.buffer, view.offset, shape, view.dtype))
            else:
                raise _NeedsMemoryError
        return made[value]

    def _tiled(self, view: View, layers: list[_Layer]) -> Node:
        """Layers that fill a view between them, as after `concatenate`."""
        if view.overlaps_itself or sum(layer.view.size for layer in layers) != view.size:
            raise _NeedsMemoryError
        value = graph.cast_to(self._number(view.dtype.type(0)), view.shape, view.dtype)
        for layer in layers:
            if not (location := locate(layer.view, view)):
                raise _NeedsMemoryError
            value = _overlaid(value, layer, location)
        kept = [layer for layer in self.layers[view.buffer] if layer not in layers]
        self.layers[view.buffer] = [*kept, _Layer(view, value)]
        return value

    def _masked(self, below: Node, value: Node, boxes: list[_Box]) -> Node:
        """Unlike an overlay, this fits into a transform's kernel."""
        mask = None
        for axis, (n, box) in enumerate(zip(below.shape, boxes)):
            if box.count < n:
                later = len(boxes) - 1 - axis
                storage = StridedSlot(self._slot(Table(_marks, (n, box, later))), (1, *[0] * later))
                marks = Node(graph.ARRAY, (n, *[1] * later), _BOOL, (), storage)
                mask = _applied("bitwise_and", _BOOL, mask, marks) if mask else marks
        assert mask
        number = _shrunk(value)
        casts = _BOOL, below.dtype, below.dtype
        return Node("where", below.shape, below.dtype, (mask, number, below), casts)

    def _write(self, view: View, value: Node) -> None:
        kept = [layer for layer in self.layers.get(view.buffer, ()) if not view.covers(layer.view)]
        new = _Layer(view, value)
        if below := next((layer for layer in kept if layer.view.overlaps(view)), None):
            if not (location := locate(view, below.view)) or location.part:
                raise _NeedsMemoryError
            boxes, is_number = _boxes(location, view), _is_copy_of(graph.SCALAR, value)
            if is_number and (below.value.name != graph.OVERLAY or any(b.step > 1 for b in boxes)):
                value = self._masked(below.value, value, boxes)
            elif 2 * view.size < below.view.size and not (
                is_number or _is_copy_of(graph.ARRAY, value)
            ):
                raise _NeedsMemoryError  # every item would pay for the small part's formula
            else:
                value = _overlaid(below.value, new, location)
            kept.remove(below)
            new = _Layer(below.view, value)
        if len(kept) >= _MAX_LAYERS:
            raise _NeedsMemoryError
        self.layers[view.buffer] = [*kept, new]

    def _unrolled(self, source: Node, operation: Operation) -> Node:
        """A sum of a few terms, as additions. Like CuPy's, it starts from +0."""
        _, shape, dtype, spec, _ = operation.rule
        total, kept = self._number(dtype.type(0)), graph.identity(shape)
        if not spec.axes:
            return Node("add", shape, dtype, (total, source), (dtype, dtype))
        (axis,) = spec.axes
        later = kept[axis + (len(shape) == len(source.shape)) :]
        for i in range(source.shape[axis]):
            term = _viewed(source, shape, (*kept[:axis], Index(None, i, 0), *later))
            total = Node("add", shape, dtype, (total, term), (dtype, dtype))
        return total

    def add(self, operation: Operation) -> None:
        (name, shape, dtype, detail, _), operands, out = operation
        sources = tuple(self._read(x) if isinstance(x, View) else self._number(x) for x in operands)
        if name == CONCATENATE:  # whose result is the whole of a buffer
            self.layers[out.buffer] = _side_by_side(sources, out, detail)
            return
        if name == ROLL:
            value = Node(graph.VIEW, shape, dtype, sources, graph.shifted(shape, detail))
        elif name == DOT:
            a, b = sources
            terms = _applied("multiply", dtype, _applied("conjugate", dtype, a) if detail else a, b)
            total = graph.Reduction("add", tuple(range(len(b.shape))))
            value = Node(graph.REDUCTION, shape, dtype, (terms,), total)
        elif name == graph.REDUCTION and _is_short_sum(detail, sources[0]):
            value = self._unrolled(sources[0], operation)
        else:
            if name in _BY_NUMBER and dtype.kind == "c" and isinstance(operands[1], Number):
                name += "_by_number"
            value = Node(name, shape, dtype, sources, detail)
        self._write(out, value if dtype == out.dtype else graph.cast_to(value, shape, out.dtype))

    def end_graph(self, later: Sequence[Operation], alive: Container[int]) -> None:
        """Stores the layers that the program or a later operation may read."""
        writes: dict[Node, View] = {}
        for view, value in (layer for layers in self.layers.values() for layer in layers):
            if _is_read(view, later, view.buffer in alive):
                is_taken = value in writes or not value.sources
                writes[graph.cast_to(value, view.shape, view.dtype) if is_taken else value] = view
        read = [node for node in graph.topological_order(writes) if node in self._views]

        def write(value: Node, view: View) -> Write:
            overlapped = frozenset(node for node in read if self._views[node].overlaps(view))
            return Write(value, self._array(view), overlapped)

        self.lowered.graphs.append([write(*each) for each in writes.items()])
        self.layers = {}


def _shrunk(value: Node) -> Node:
    """A number and its casts, without their broadcast."""
    return graph.cast_to(_shrunk(value.sources[0]), (), value.dtype) if value.sources else value


def _is_copy_of(kind: str, value: Node) -> bool:
    while value.name == "cast":
        (value,) = value.sources
    return value.name == kind


def _is_short_sum(spec: graph.Reduction, source: Node) -> bool:
    terms = math.prod(source.shape[axis] for axis in spec.axes)
    is_sum = spec.function == "add" and spec.divisor == 1
    is_short = len(spec.axes) == 1 and terms <= _UNROLLED_TERMS and terms < source.size
    return is_sum and (is_short or not spec.axes)


def _is_read(view: View, later: Sequence[Operation], is_alive: bool) -> bool:
    for operation in later:
        if any(map(view.overlaps, operation.reads)):
            return True
        if operation.out.covers(view):
            return False
    return is_alive


def lower(
    operations: Sequence[Operation], alive: Container[int], alignments: Sequence[int], longest: int
) -> Lowered:
    """Into graphs of at most `longest` operations. `alive` has the buffers that the program can
    reach, and `alignments` the low bits of each one's address."""
    lowering = _Lowering(alignments)
    for done, operation in enumerate(operations):
        if done and done % longest == 0:
            lowering.end_graph(operations[done:], alive)
        try:
            lowering.add(operation)
        except _NeedsMemoryError:
            lowering.end_graph(operations[done:], alive)
            lowering.add(operation)
    lowering.end_graph((), alive)
    return lowering.lowered
