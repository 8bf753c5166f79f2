"""The layout descriptor: lengths and strides of several arrays, passed to a kernel by value."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

MAX_AXES = 16  # as in layout.cuh


class Axis(NamedTuple):
    """A length, and one stride for each array (or counter) that moves along it."""

    length: int
    strides: tuple[int, ...]


def c_strides(shape: Sequence[int]) -> tuple[int, ...]:
    """The strides of a C-ordered array, in items."""
    strides, stride = [], 1
    for length in reversed(shape):
        strides.append(stride)
        stride *= max(length, 1)
    return tuple(reversed(strides))


def merge_axes(axes: Iterable[Axis], by: int = 0) -> list[Axis]:
    """Order the axes fastest first by stride number `by`, and join those that continue another."""
    merged: list[Axis] = []
    for axis in sorted(axes, key=lambda axis: abs(axis.strides[by])):
        if axis.length == 1:
            continue
        for position, (length, strides) in enumerate(merged):
            if axis.strides == tuple(length * stride for stride in strides):
                merged[position] = Axis(length * axis.length, strides)
                break
        else:
            merged.append(axis)
    return merged


def check_rank(axes: Sequence[Axis]) -> None:
    if len(axes) > MAX_AXES:
        raise ValueError(
            f"the array has {len(axes)} axes that cannot be merged; the limit is {MAX_AXES}"
        )


def by_value(words: Iterable[int]) -> np.void:
    """A struct of 64-bit words. As a scalar CuPy packs it ten times faster than as an array."""
    array = np.array([word % 2**64 for word in words], np.uint64)
    return array.view([("words", np.uint64, array.shape)])[0]


def divisor_words(value: int) -> tuple[int, int, int]:
    """A `Divisor`: dividing any number below 2**63 becomes a multiply and a shift."""
    shift = (value - 1).bit_length()
    return value, -(-(1 << (63 + shift)) // value), shift


def pack_layout(axes: Sequence[Axis], streams: int, room: int = MAX_AXES) -> np.void:
    """A `Layout<streams, room>` of these axes, the fastest first."""
    check_rank(axes)
    words = [len(axes)]
    for length, strides in [*axes, *[Axis(1, (0,) * streams)] * (room - len(axes))]:
        words += [*divisor_words(length), *strides]
    return by_value(words)
