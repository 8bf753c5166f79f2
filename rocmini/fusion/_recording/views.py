"""Strided views of numbered buffers, and where one view lies within another."""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from rocmini.fusion._planning.graph import ONLY_ITEM, Index, Mapping
from rocmini.runtime.arrays import overlap
from rocmini.runtime.executor import HOST
from rocmini.runtime.layout import c_strides


class View(NamedTuple):
    """Distances are in bytes, from the first item of the first view of the same buffer."""

    buffer: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # 0 along an axis of length 1
    dtype: np.dtype

    @classmethod
    def of(
        cls,
        buffer: int,
        offset: int,
        shape: tuple[int, ...],
        dtype: np.dtype,
        strides: tuple[int, ...] | None = None,
    ) -> "View":
        """In C order, unless there are strides."""
        steps = strides or [dtype.itemsize * stride for stride in c_strides(shape)]
        return cls(buffer, offset, shape, tuple(s * (n > 1) for s, n in zip(steps, shape)), dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def span(self) -> tuple[int, int]:
        """Its first byte, and the one after its last."""
        reaches = [stride * (n - 1) for stride, n in zip(self.strides, self.shape)]
        low, high = (sum(side(reach, 0) for reach in reaches) for side in (min, max))
        return self.offset + low, self.offset + high + self.dtype.itemsize

    @property
    def is_in_c_order(self) -> bool:
        return self == View.of(self.buffer, self.offset, self.shape, self.dtype)

    @property
    def overlaps_itself(self) -> bool:
        """Conservative: true unless each axis steps over all the faster ones."""
        reach = self.dtype.itemsize
        for stride, n in sorted(zip(map(abs, self.strides), self.shape)):
            if n > 1 and stride < reach:
                return True
            reach += stride * (n - 1)
        return False

    @property
    def is_dense(self) -> bool:
        low, high = self.span
        return high - low == self.nbytes and not self.overlaps_itself

    def spans(self, other: "View") -> bool:
        (low, high), (first, end) = self.span, other.span
        return low <= first and end <= high

    def overlaps(self, other: "View") -> bool:
        (low, high), (first, end) = self.span, other.span
        is_near = self.buffer == other.buffer and low < end and first < high
        return is_near and overlap(HOST, self._footprint(), other._footprint())

    def covers(self, other: "View") -> bool:
        if self.buffer != other.buffer or not self.spans(other):
            return False
        return self.is_dense or locate(other, self) is not None

    def _footprint(self) -> np.ndarray:
        """A NumPy array that is never read."""
        interface = {"version": 3, "shape": self.shape, "strides": self.strides}
        interface |= {"data": (2**62 + self.offset, True), "typestr": f"|V{self.dtype.itemsize}"}
        return np.asarray(SimpleNamespace(__array_interface__=interface))


class Location(NamedTuple):
    mapping: Mapping  # for each axis of the outer view
    part: str | None  # "real" or "imag", if the inner view has one part of complex items


def _position(outer: View, offset: int) -> tuple[list[int], int] | None:
    """The item that holds a byte, and the byte's place in it."""
    rest, index = offset - outer.span[0], [0] * len(outer.shape)
    for axis in sorted(range(len(index)), key=lambda axis: -abs(outer.strides[axis])):
        if stride := outer.strides[axis]:
            steps, rest = divmod(rest, abs(stride))
            if not 0 <= steps < outer.shape[axis]:
                return None
            index[axis] = steps if stride > 0 else outer.shape[axis] - 1 - steps
    return index, rest


def locate(inner: View, outer: View) -> Location | None:
    """The slices, transposition and broadcast that make `inner`, of a view with distinct items."""
    if not (first := _position(outer, inner.offset)):
        return None
    (corner, byte), parts = first, dict[int, str | None]()
    if inner.dtype == outer.dtype:
        parts = {0: None}
    elif outer.dtype.kind == "c" and inner.dtype.char == outer.dtype.char.lower():
        parts = {0: "real", inner.dtype.itemsize: "imag"}
    if byte not in parts:
        return None
    mapping = [ONLY_ITEM._replace(start=start) for start in corner]
    for axis, (n, stride) in enumerate(zip(inner.shape, inner.strides)):
        if not stride:
            continue
        if not (second := _position(outer, inner.offset + stride)) or second[1] != byte:
            return None
        (along, step), *more = [
            (a, i - corner[a]) for a, i in enumerate(second[0]) if i != corner[a]
        ]
        is_within = 0 <= corner[along] + step * (n - 1) < outer.shape[along]
        if more or mapping[along].axis is not None or not is_within:
            return None
        mapping[along] = Index(axis, corner[along], step)
    return Location(tuple(mapping), parts[byte])
