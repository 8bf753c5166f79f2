"""Plans a copy between two strided layouts as tiles that pass through LDS.

A tile is a box over as many axes as it takes to be long in the order of both arrays. One kernel
therefore serves square, skinny and batched shapes alike.
"""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.cards.banks import bank_cycles
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I64, Repeated, Struct, word
from rocmini.runtime.integers import ceil_div, ceil_power_of_two
from rocmini.runtime.layout import (
    DIVISOR,
    Axis,
    check_rank,
    divisor,
    layout_struct,
    merge_axes,
    pack_layout,
)
from rocmini.runtime.spec import Kernel, Step, Table
from rocmini.twiddle.tables import DIGIT_BITS, digit_count, large_table, roots


class Side(IntEnum):
    LOAD = 0
    STORE = 1


class Stream(IntEnum):
    """The offsets of a tile: in both arrays, on two ragged axes, and the twiddle's r and c."""

    SOURCE = 0
    OUT = 1
    EDGE = 2
    SECOND_EDGE = 3
    ROW = 4
    COLUMN = 5


LOAD, STORE = Side
ROW, COLUMN = 2, 3  # an axis has a stride on each side, and then these two counters
VECTOR_BYTES = 16

_STORE_ITEMS = 8  # each is a read from LDS


class Problem(NamedTuple):
    """`out[i] = source[i]`, times the twiddle of the last two indices if `twiddle_length`."""

    shape: tuple[int, ...]
    strides: tuple[tuple[int, ...], tuple[int, ...]]  # of source and out, in items
    itemsize: int
    misalignment: tuple[int, int] = (0, 0)  # their addresses, modulo VECTOR_BYTES
    twiddle_length: int | None = None


def plan_transpose(problem: Problem, target: Target) -> Step:
    n, tuning = problem.twiddle_length, target.tuning
    axes, itemsize = _merged_axes(problem), problem.itemsize
    check_rank(axes)
    if n is None:
        axes, itemsize = _widen_items(axes, itemsize, problem.misalignment)
    # A thread may have to load items of a word or more one by one, so those count as 8 bytes.
    extents = _choose_tile(
        axes, tuning.tile_bytes // (max(itemsize, 8) if itemsize >= 4 else itemsize)
    )

    # The kernel numbers the tile's axes in the source's order.
    tiled = [axis for axis in _fastest_first(axes, LOAD) if extents[axis] > 1] or [0]
    store_order = tuple(tiled.index(axis) for axis in _fastest_first(axes, STORE) if axis in tiled)
    tile = tuple(extents[axis] for axis in tiled)
    ragged = [axis for axis in tiled if axes[axis].length % extents[axis]]
    runs = [_contiguous_run(axes, extents, side) for side in (LOAD, STORE)]
    widest = [VECTOR_BYTES // itemsize, min(VECTOR_BYTES // itemsize, _STORE_ITEMS)]
    vectors = [
        _vector_items(
            axes, extents, runs[side], side, problem.misalignment[side] // itemsize, limit
        )
        for side, limit in enumerate(widest)
    ]
    volume = math.prod(tile)
    period, pad = _padding(tile, store_order, vectors, itemsize, target)
    slots = volume + volume // period * pad

    constants: dict[str, Any] = {
        "ITEM_BYTES": itemsize,
        "AXES": len(tile),
        "VOLUME": volume,
        "EXTENT": tile,
        "STORE_ORDER": store_order,
        "VECTOR": tuple(vectors),
        "RUN_AXES": tuple(map(len, runs)),
        "RAGGED_AXES": len(ragged),
        "RAGGED": tuple(map(tiled.index, ragged)),
        "PAD_PERIOD": period,
        "PAD": pad,
    }
    box = Struct.of(
        "Box", stride=Repeated(Repeated(I64, len(tile)), 2), ragged_length=Repeated(I64, 2)
    )
    grid, streams = _tile_grid(axes, extents, ragged), len(Stream) if n else Stream.ROW
    fixed: tuple[Any, ...] = (
        pack_layout(grid, streams),
        box.pack(
            stride=[[axes[axis].strides[side] for axis in tiled] for side in Side],
            ragged_length=[*(axes[axis].length for axis in ragged), 0, 0][:2],
        ),
    )
    lds = Struct.of("Staging", aligned_to=VECTOR_BYTES, tile=Repeated(word(itemsize), slots))
    if n is not None:
        dtype = np.dtype(f"c{itemsize}")
        row, column = (_tile_axis_of(counter, axes, tiled) for counter in (ROW, COLUMN))
        rows, columns = (tile[axis] if axis >= 0 else 1 for axis in (row, column))
        parts = {"tile": Repeated(dtype, slots), "factor": Repeated(dtype, rows + columns)}
        lds = Struct.of("Staging", aligned_to=VECTOR_BYTES, **parts)
        constants |= {"Real": np.finfo(dtype).dtype, "DIGITS": digit_count(n)}
        constants |= {"DIGIT_BITS": DIGIT_BITS, "ROW_AXIS": row, "COLUMN_AXIS": column}
        fixed += (
            DIVISOR.pack(**divisor(n)),
            Table(large_table, (n, dtype)),
            Table(_tile_twiddles, (n, rows, columns, dtype)),
        )
    name = f"transpose{'_twiddle' if n else ''}_{itemsize}b_{'x'.join(map(str, tile))}"
    kernel = Kernel.of(
        name + ("_ragged" if ragged else ""),
        f"transposes/kernels/transpose{'_twiddle' if n else ''}.cu",
        threads=min(tuning.tile_threads, max(64, ceil_power_of_two(volume))),
        declares=(Side, Stream, layout_struct(streams), box),
        lds=lds,
        is_raw=bool(n),
        **constants,
    )
    blocks = math.prod(axis.length for axis in grid)
    return Step(kernel, blocks, ("source", "out", "inverse") if n else ("source", "out"), fixed)


def _merged_axes(problem: Problem) -> list[Axis]:
    strides: list[tuple[int, ...]] = list(zip(*problem.strides))
    if problem.twiddle_length is not None:
        counters = [(0, 0)] * (len(strides) - 2) + [(0, 1), (1, 0)]
        strides = [(*pair, *counter) for pair, counter in zip(strides, counters)]
    axes = merge_axes(map(Axis, problem.shape, strides), by=STORE)
    return axes or [Axis(1, (1, 1, 0, 0) if problem.twiddle_length else (1, 1))]


def _widen_items(
    axes: list[Axis], itemsize: int, misalignment: tuple[int, int]
) -> tuple[list[Axis], int]:
    """Where both arrays share their fastest axis, move several of its items as one."""
    first, *rest = axes
    if first.strides != (1, 1):
        return axes, itemsize
    factor = math.gcd(
        VECTOR_BYTES // itemsize,
        first.length,
        *(offset // itemsize for offset in misalignment),
        *(stride for axis in rest for stride in axis.strides),
    )
    rest = [Axis(length, tuple(s // factor for s in strides)) for length, strides in rest]
    wide = Axis(first.length // factor, (1, 1))
    return (rest if rest and wide.length == 1 else [wide, *rest]), itemsize * factor


def _fastest_first(axes: list[Axis], side: int) -> list[int]:
    return sorted(range(len(axes)), key=lambda axis: abs(axes[axis].strides[side]))


def _choose_tile(axes: list[Axis], max_items: int) -> list[int]:
    """Keep doubling the tile on the side where it is shorter. At most two axes end up cut."""
    extents = [1] * len(axes)
    while True:
        choices = []
        for side in (STORE, LOAD):  # on a tie the writes get the longer run
            run = 1
            for axis in _fastest_first(axes, side):
                run *= extents[axis]
                if extents[axis] < axes[axis].length:
                    length, others = axes[axis].length, math.prod(extents) // extents[axis]
                    if others * min(2 * extents[axis], length) <= max_items:
                        # An axis that nearly fits is taken whole, or every tile would be an edge.
                        is_near = length <= 3 * extents[axis]
                        choices.append((run, axis, length if is_near else 2 * extents[axis]))
                    break
        if not choices:
            return extents
        _, axis, grown = min(choices, key=lambda choice: choice[0])
        extents[axis] = grown


def _contiguous_run(axes: list[Axis], extents: list[int], side: int) -> list[int]:
    """The tile's first axes on one side, as far as they are one unbroken stretch of memory."""
    run, items = [], 1
    for axis in _fastest_first(axes, side):
        if axes[axis].strides[side] != items or extents[axis] == 1:
            break
        run.append(axis)
        items *= axes[axis].length
        if extents[axis] < axes[axis].length:
            break
    return run


def _vector_items(
    axes: list[Axis], extents: list[int], run: list[int], side: int, offset: int, limit: int
) -> int:
    """Items in one access, such that each is aligned and is wholly in or out of the array."""
    return math.gcd(
        max(1, limit),
        offset,
        math.prod(extents[axis] for axis in run),
        math.prod(axes[axis].length for axis in run),
        *(strides[side] for axis, (_, strides) in enumerate(axes) if axis not in run),
    )


def _padding(
    tile: tuple[int, ...],
    store_order: tuple[int, ...],
    vectors: list[int],
    itemsize: int,
    target: Target,
) -> tuple[int, int]:
    """(period, pad): leave `pad` slots after every `period`, so that stores read distinct banks."""
    volume = math.prod(tile)
    slots = np.arange(volume).reshape(tile, order="F").transpose(store_order).ravel(order="F")
    read = slots[:: vectors[STORE]][:64]
    pad = max(vectors[LOAD], 4 // itemsize)
    periods = [1 << bits for bits in range(volume.bit_length(), 0, -1) if 1 << bits >= 8 * pad]
    choices = [(ceil_power_of_two(volume), 0), *((period, pad) for period in periods)]
    return min(
        choices, key=lambda c: bank_cycles(read + read // c[0] * c[1], itemsize, target.lds_banks)
    )


def _tile_grid(axes: list[Axis], extents: list[int], ragged: list[int]) -> list[Axis]:
    """Steps from tile to tile, in each `Stream`."""
    grid = []
    for axis, ((length, strides), extent) in enumerate(zip(axes, extents)):
        edges = [int(ragged[edge : edge + 1] == [axis]) for edge in range(2)]
        steps = (*strides[:2], *edges, *strides[2:])
        grid.append(Axis(ceil_div(length, extent), tuple(extent * step for step in steps)))
    return merge_axes(grid, by=Stream.OUT)  # neighbouring blocks complete partial writes


def _tile_axis_of(counter: int, axes: list[Axis], tiled: list[int]) -> int:
    return next((i for i, axis in enumerate(tiled) if axes[axis].strides[counter]), -1)


def _tile_twiddles(n: int, rows: int, columns: int, dtype: np.dtype) -> np.ndarray:
    return roots(np.outer(np.arange(columns), np.arange(rows)), n, dtype)
