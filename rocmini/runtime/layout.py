"""The layout descriptor: lengths and strides of several arrays, passed to a kernel by value."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .declarations import I64, U64, Repeated, Struct

MAX_AXES = 16
DIVISOR = Struct.of("Divisor", value=U64, magic=U64, shift=U64)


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


def divisor(value: int) -> dict[str, int]:
    """The fields of a `Divisor`: dividing any number below 2**63 becomes a multiply and a shift."""
    shift = (value - 1).bit_length()
    return {"value": value, "magic": -(-(1 << (63 + shift)) // value), "shift": shift}


@functools.cache
def layout_struct(streams: int, room: int = MAX_AXES, stride: np.dtype = I64) -> Struct:
    """What a kernel that includes `layout.cuh` declares."""
    axis = Struct.of("LayoutAxis", length=DIVISOR, stride=Repeated(stride, streams))
    return Struct.of("Layout", rank=I64, axis=Repeated(axis, room))


def pack_layout(
    axes: Sequence[Axis], streams: int, room: int = MAX_AXES, stride: np.dtype = I64
) -> np.void:
    """A `Layout` of these axes, the fastest first."""
    check_rank(axes)
    lengths, strides = zip(*axes, *[Axis(1, (0,) * streams)] * (room - len(axes)))
    divisors = list(map(divisor, lengths))
    columns = {name: [found[name] for found in divisors] for name in divisors[0]}
    return layout_struct(streams, room, stride).pack(
        rank=len(axes), axis={"length": columns, "stride": strides}
    )
