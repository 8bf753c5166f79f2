"""What the tiled filters share: edges, the description of a tile, and the grid of tiles."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Declaration, Repeated, Struct
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import DIVISOR, Axis, divisor, layout_struct, merge_axes, pack_layout
from rocmini.runtime.spec import Kernel


class Edge(IntEnum):
    """What lies past the ends of a signal. The last four have their meaning in scipy.ndimage."""

    ABSENT = 0  # nothing, so that not even an infinite tap has a term there
    CONSTANT = 1
    NEAREST = 2
    WRAP = 3
    REFLECT = 4
    MIRROR = 5


class View(NamedTuple):
    """An array, as a plan sees it. The strides are in bytes."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, array: Array) -> "View":
        return cls(array.shape, array.strides, array.dtype)

    @property
    def item_strides(self) -> list[int]:
        return [stride // self.dtype.itemsize for stride in self.strides]


class Side(NamedTuple):
    """One axis of a filtering. The strides are in items."""

    length: int = 1
    kept: int = 1  # the outputs
    in_stride: int = 0
    out_stride: int = 0
    start: int = 0
    taps: int = 1
    tap_stride: int = 0
    edge: Edge = Edge.CONSTANT
    divisor: int = 1  # of a sum that is rounded to an integer

    @property
    def is_batch(self) -> bool:
        return self.taps == 1 and self.start == 0 and self.kept == self.length

    def fields(self, like: Edge | None = None) -> dict[str, Any]:
        """The period is that of its edge, or of the edge that it is `like`."""
        periods = {Edge.REFLECT: 2 * self.length, Edge.MIRROR: 2 * self.length - 2}
        period = periods.get(like or self.edge, self.length)
        return self._asdict() | {"period": divisor(max(1, period))}


SIDE = Struct.of("Side", **dict.fromkeys(Side._fields, I64), period=DIVISOR)
TILING = Struct.of(
    "Tiling",
    side=Repeated(SIDE, 2),
    **dict.fromkeys(("width", "height", "fastest_in", "fastest_out"), I32),
    piece=I32,  # the taps along x whose items are in LDS at once
    **dict.fromkeys(("in_start", "in_pitch", "out_start", "out_pitch"), I32),
)
_STREAMS = 5  # the signal, the output, a tile's first x and first y, and a count of planes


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
        return cls(threads, run + 1, threads * run * 13 // 4, size)

    def waste(self, x: Side, y: Side, width: int, height: int, stride: str) -> float:
        """The bytes that memory moves for each one of a tile, which it reads in short runs."""
        sides = (getattr(x, stride), width), (getattr(y, stride), height)
        step, count = min([(abs(step), n) for step, n in sides if n > 1] or [(1, 1)])
        spacing = min(32, max(1, step) * self.itemsize)
        return (spacing + 32 / count) / self.itemsize


def rounds(out: np.dtype, total: np.dtype) -> bool:
    """Whether sums are rounded to integers, which their last bits can then change."""
    return out.kind in "iu" and total.kind == "f"


def tiled_kernel(
    name: str, declares: tuple[Declaration, ...], target: Target, **types: Any
) -> Kernel:
    """The kernel of this name's file. `types` has its `In`, `Out`, `Sum` and `Tap`."""
    block = Block.of(types["Sum"], target)
    lds_bytes = block.capacity * block.itemsize
    resident = min(target.resident_blocks(block.threads, lds_bytes), 1024 // block.threads)
    return Kernel.of(
        f"{name}_{types['Out'].name}",
        f"signal/_engines/kernels/{name}.cu",
        threads=block.threads,
        lds_bytes=lds_bytes,
        declares=(Edge, *declares, layout_struct(_STREAMS)),
        RUN=block.run,
        RESIDENT=max(1, resident * (3 if block.itemsize > 4 else 4) // 4),
        WAVES=target.waves_on_a_simd(block.threads, resident),
        ROUNDS=rounds(types["Out"], types["Sum"]),
        **types,
    )


def merged_batch(sides: Sequence[Side]) -> list[Side]:
    """The axes that are not filtered, joined where one continues another. The fastest is first."""
    axes = merge_axes(Axis(side.length, (side.in_stride, side.out_stride)) for side in sides)
    return [Side(length, length, *strides) for length, strides in axes]


def tiling_fields(x: Side, y: Side, like: Edge | None = None, **sizes: int) -> dict[str, Any]:
    def is_y_faster(stride: str, count: str) -> bool:
        step_x, step_y = abs(getattr(x, stride)), abs(getattr(y, stride))
        return getattr(y, count) > 1 and (0 < step_y < step_x or getattr(x, count) == 1)

    first, second = x.fields(like), y.fields()
    both: dict[str, Any] = {name: (first[name], second[name]) for name in Side._fields}
    both["period"] = {name: (n, second["period"][name]) for name, n in first["period"].items()}
    return {
        "side": both,
        "fastest_in": is_y_faster("in_stride", "length"),
        "fastest_out": is_y_faster("out_stride", "kept"),
        **sizes,
    }


def grid(
    x: Side, y: Side, width: int, height: int, batch: Sequence[Side], further: Sequence[Side] = ()
) -> tuple[int, np.void]:
    """The blocks, and their layout. Those that read the same planes are neighbours."""
    axes, planes = [], 1
    for side in further:
        axes.append(Axis(side.kept, (0, side.out_stride, 0, 0, planes)))
        planes *= side.kept
    spread = [
        (x.in_stride, ceil_div(x.kept, width), (0, width * x.out_stride, width, 0, 0)),
        (y.in_stride, ceil_div(y.kept, height), (0, height * y.out_stride, 0, height, 0)),
        *((s.in_stride, s.length, (s.in_stride, s.out_stride, 0, 0, 0)) for s in batch),
    ]
    axes += [Axis(n, strides) for _, n, strides in sorted(spread, key=lambda a: abs(a[0])) if n > 1]
    return int(np.prod([axis.length for axis in axes])), pack_layout(axes, _STREAMS)


def tap_dtype(taps: np.dtype, total: np.dtype) -> np.dtype:
    """Real taps stay real for a complex signal, which halves the work."""
    return total if taps.kind == "c" or total.kind != "c" else np.dtype(total.char.lower())
