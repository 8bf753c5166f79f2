"""What the tiled filters share: edges, the description of a tile, and the grid of tiles."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Declaration, Repeated, Struct
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import (
    DIVISOR,
    Axis,
    c_strides,
    divisor,
    layout_struct,
    merge_axes,
    pack_layout,
)
from rocmini.runtime.spec import Kernel

Sizes = Sequence[int]  # along a tile's x, y and z


class Edge(IntEnum):
    """What lies past the ends of a signal. The last five have their meaning in scipy.ndimage."""

    ABSENT = 0  # nothing, so that not even an infinite tap has a term there
    CONSTANT = 1
    NEAREST = 2
    WRAP = 3
    REFLECT = 4
    MIRROR = 5


class View(NamedTuple):
    """An array, as a plan sees it."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, array: Array) -> "View":
        return cls(array.shape, array.strides, array.dtype)

    @classmethod
    def dense(cls, shape: tuple[int, ...], dtype: np.dtype) -> "View":
        return cls(shape, tuple([stride * dtype.itemsize for stride in c_strides(shape)]), dtype)


class Side(NamedTuple):
    """One axis of a filtering. The strides are in bytes."""

    length: int = 1
    kept: int = 1  # the outputs
    in_stride: int = 0
    out_stride: int = 0
    start: int = 0
    tap_stride: int = 0
    taps: int = 1
    edge: Edge = Edge.CONSTANT
    divisor: int = 1  # of a sum that is rounded to an integer

    @property
    def is_batch(self) -> bool:
        return self.taps == 1 and self.start == 0 and self.kept == self.length

    def packed(self, like: Edge | None = None) -> tuple[Any, ...]:
        """As a `SIDE`. The period is that of its edge, or of the edge that it is `like`."""
        periods = {Edge.REFLECT: 2 * self.length, Edge.MIRROR: 2 * self.length - 2}
        return *self, packed_divisor(max(1, periods.get(like or self.edge, self.length)))


def packed_divisor(value: int) -> tuple[int, ...]:
    return tuple(divisor(value).values())


_U32 = np.dtype("u4")
SIDE = Struct.of(
    "Side",
    length=I64,
    kept=I64,
    in_stride=I64,
    out_stride=I64,
    start=I64,
    tap_stride=I64,
    taps=I32,
    edge=I32,
    divisor=I32,
    period=DIVISOR,
)
COUNT = Struct.of("Count", value=_U32, magic=_U32, shift=_U32)
_TILES = Struct.of("Tiles", faster=COUNT, count=COUNT, size=I32, last_size=I32)
# The order in which threads go through a box, and its pitches in that order.
_ROUTE = Struct.of("Route", axis=Repeated(I32, 3), pitch=Repeated(I32, 3), is_flat=I32)
TILING = Struct.of(
    "Tiling",
    side=Repeated(SIDE, 3),
    tiles=Repeated(_TILES, 3),
    all_tiles=COUNT,
    loading=_ROUTE,
    storing=_ROUTE,
    in_start=I32,
    in_pitch=I32,
    in_plane=I32,
    out_start=I32,
)
_STREAMS = 3  # the signal, the output, and a count of planes
_SECTOR = 32  # bytes
_LINE_COST, _ITEM_COST = 50, 6  # instructions of a thread that moves a box


class Route(NamedTuple):
    cost: float  # in instructions of one thread
    axes: tuple[int, ...]  # that of the lines, and then the others from the faster
    is_flat: bool


class Block(NamedTuple):
    """What a block of a tiled kernel has to work with."""

    threads: int
    run: int  # the outputs of a thread
    capacity: int  # of its LDS, in sums
    itemsize: int

    @classmethod
    def of(cls, total: np.dtype, target: Target) -> "Block":
        threads, size = target.tuning.filter_threads, total.itemsize
        run = max(4, target.tuning.filter_run_bytes // size)
        return cls(threads, run + 1, min(threads * run * 13 // 4, target.lds_bytes // size), size)

    def route(self, strides: Sizes, sizes: Sizes) -> Route:
        """The quickest way through a box. Short runs of bytes count as more items."""
        (_, stride, a), (_, next_stride, b), (_, _, c) = sorted(
            [(n == 1 or not step, abs(step), i) for i, (step, n) in enumerate(zip(strides, sizes))]
        )
        items, run = sizes[0] * sizes[1] * sizes[2], sizes[a]
        if sizes[a] > self.threads and sizes[b] * sizes[c] < 8:
            axes, lines = (a, b, c), sizes[b] * sizes[c] * self.threads
        else:
            is_joined = next_stride == stride * sizes[a]
            follows = sizes[c] > 1 and ((is_joined and run < 16) or sizes[c] >= sizes[b])
            axes, run = (c, a, b) if follows else (b, a, c), run * (sizes[b] if is_joined else 1)
            lines = max(self.threads, items // sizes[axes[0]])
        waste = (min(_SECTOR, stride) + _SECTOR / run) / min(stride or 1, self.itemsize)
        return Route(_LINE_COST * lines + _ITEM_COST * items * waste, axes, axes[0] == a)


def rounds(out: np.dtype, total: np.dtype) -> bool:
    """Whether sums are rounded to integers, which their last bits can then change."""
    return out.kind in "iu" and total.kind == "f"


def tap_dtype(taps: np.dtype, total: np.dtype) -> np.dtype:
    """Real taps stay real for a complex signal, which halves the work."""
    return total if taps.kind == "c" or total.kind != "c" else np.dtype(total.char.lower())


def tiled_kernel(
    name: str, declares: tuple[Declaration, ...], target: Target, **types: Any
) -> Kernel:
    """The kernel of this name's file. `types` has its `In`, `Out`, `Sum` and `Tap`."""
    block = Block.of(types["Sum"], target)
    lds_bytes = block.capacity * block.itemsize
    resident = min(target.resident_blocks(block.threads, lds_bytes), 1024 // block.threads)
    return Kernel.of(
        f"{name}_{types['Out'].name}",
        f"signal/_filters/kernels/{name}.cu",
        threads=block.threads,
        lds_bytes=lds_bytes,
        declares=(Edge, *declares, layout_struct(_STREAMS)),
        RUN=block.run,
        WAVE=target.wave,
        RESIDENT=max(1, resident * (3 if block.itemsize > 4 else 4) // 4),
        WAVES=target.waves_on_a_simd(block.threads, resident),
        ROUNDS=rounds(types["Out"], types["Sum"]),
        **types,
    )


def merged_batch(sides: Sequence[Side]) -> list[Side]:
    """The axes that are not filtered, joined where one continues another. The fastest is first."""
    axes = merge_axes(Axis(side.length, (side.in_stride, side.out_stride)) for side in sides)
    return [Side(length, length, strides[0], strides[1]) for length, strides in axes]


class Buffer(NamedTuple):
    """A box in LDS."""

    start: int
    sizes: Sizes
    pitches: Sizes


def packed_count(value: int) -> tuple[int, int, int]:
    value = min(value, 2**31)  # a larger grid is refused when it is bound
    shift = (value - 1).bit_length()
    return value, ceil_div(1 << (31 + shift), value), shift


def packed_tiling(
    sides: Sequence[Side],
    block: Block,
    loaded: Buffer,
    stored: Buffer,
    out_start: int,
    like: Edge | None = None,
) -> tuple[int, tuple[Any, ...]]:
    """The number of tiles, and a `TILING`. Tiles that are neighbours in memory come in turn."""
    tiles: list[Any] = [None] * 3
    count = 1
    for axis in sorted(range(3), key=lambda axis: abs(sides[axis].in_stride)):
        size = stored.sizes[axis]
        whole, rest = divmod(sides[axis].kept - 1, size)
        tiles[axis] = packed_count(count), packed_count(whole + 1), size, rest + 1
        count *= whole + 1

    def route(strides: Sizes, buffer: Buffer) -> tuple[Any, ...]:
        _, axes, is_flat = block.route(strides, buffer.sizes)
        return axes, [buffer.pitches[axis] for axis in axes], is_flat

    return count, (
        [side.packed(like) for side in sides],
        tiles,
        packed_count(count),
        route([side.in_stride for side in sides], loaded),
        route([side.out_stride for side in sides], stored),
        loaded.start,
        *loaded.pitches[1:],
        out_start,
    )


def outer_layout(batch: Sequence[Side], further: Sequence[Side] = ()) -> tuple[int, np.void]:
    """The positions along the axes that a tile lacks: their number, and their layout."""
    axes, planes = [], 1
    for side in further:
        axes.append(Axis(side.kept, (0, side.out_stride, planes)))
        planes *= side.kept
    axes += [Axis(side.length, (side.in_stride, side.out_stride, 0)) for side in batch]
    return math.prod(axis.length for axis in axes), pack_layout(
        axes, _STREAMS
    ) if axes else _NO_AXES


_NO_AXES = layout_struct(_STREAMS).pack()
