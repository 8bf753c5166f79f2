"""Recorded operations. A node knows shapes and dtypes, never values, so calls can share it."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

ARRAY, SCALAR, VIEW, OVERLAY = "array", "scalar", "view", "overlay"
TRANSFORM, REDUCTION = "transform", "reduction"
MAX_RANK = 8


class Index(NamedTuple):
    """Along an axis of length n: item `(start + step * i) % n`, where i counts along `axis`."""

    axis: int | None
    start: int = 0
    step: int = 1


Mapping = tuple[Index, ...]  # one for each axis of what is read
ONLY_ITEM = Index(None, 0, 0)


class StridedSlot(NamedTuple):
    slot: str
    strides: tuple[int, ...]  # in items
    pairs_align: bool = True


class Reduction(NamedTuple):
    function: str  # "add", "minimum" or "maximum"
    axes: tuple[int, ...]
    divisor: int = 1


@dataclass(eq=False, slots=True)
class Node:
    """`name` is one of the kinds above, or a function of a formula.

    `detail` is an array's `StridedSlot`, a scalar's slot, a view's `Mapping`, a transform's
    `Request`, a `Reduction`, or the dtypes to which a function's arguments are cast. An overlay is
    its first source with the second laid over it, from the position in `detail`.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    sources: tuple["Node", ...] = ()
    detail: Any = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_heavy(self) -> bool:
        """Whether it is computed once by kernels of its own, and never inlined into a formula."""
        return self.name in (TRANSFORM, REDUCTION)


class Write(NamedTuple):
    """A value that goes into memory. The writes of a graph share no memory and no value."""

    value: Node  # of the array's shape and dtype
    array: Node
    overlapped: frozenset[Node] = frozenset()  # the graph's arrays that share memory with it


def cast_to(node: Node, shape: tuple[int, ...], dtype: np.dtype) -> Node:
    return Node("cast", shape, dtype, (node,), (dtype,))


def shifted(shape: tuple[int, ...], shifts: Iterable[int]) -> Mapping:
    return tuple(
        Index(axis, shift % n) if n > 1 else ONLY_ITEM
        for axis, (n, shift) in enumerate(zip(shape, shifts))
    )


def identity(shape: tuple[int, ...]) -> Mapping:
    return shifted(shape, [0] * len(shape))


def shifts_of(mapping: Mapping, shape: tuple[int, ...], frame: tuple[int, ...]) -> Any:
    """The shift along each axis, if the mapping only rolls an array of the frame's shape."""
    starts = tuple(index.start for index in mapping)
    return starts if shape == frame and mapping == shifted(shape, starts) else None


def wraps(index: Index, n: int, frame: tuple[int, ...]) -> bool:
    return (
        index.axis is not None and not 0 <= index.start + index.step * (frame[index.axis] - 1) < n
    )


def source_mapping(node: Node, mapping: Mapping, source: Node) -> Mapping:
    """How a source is read, when a view or a function of it is read by `mapping`."""
    if node.name != VIEW:
        aligned = mapping[len(mapping) - len(source.shape) :]
        return tuple(index if n > 1 else ONLY_ITEM for index, n in zip(aligned, source.shape))
    found = []
    for own, n in zip(node.detail, source.shape):
        axis, start, step = ONLY_ITEM if own.axis is None else mapping[own.axis]
        found.append(Index(axis, (own.start + own.step * start) % n, own.step * step))
    return tuple(found)


def topological_order(results: Iterable[Node], stops: Container[Node] = ()) -> list[Node]:
    """Each node after its sources, depth first, so that few values are held at a time."""
    done: dict[Node, None] = {}
    path = [*results][::-1]
    while path:
        sources = () if path[-1] in stops else path[-1].sources
        if waiting := [source for source in sources if source not in done]:
            path += waiting[::-1]
        else:
            done[path.pop()] = None
    return list(done)
