"""Spreading and interpolation by kernels that compute each weight on the fly.

Points are sorted by tile, and crowded tiles are split to balance the load, as in Y. Shih,
G. Wright, J. Andén, J. Blaschke and A. Barnett, "cuFINUFFT: a load-balanced GPU library for
general-purpose nonuniform FFTs", IEEE IPDPS Workshops, 2021. Here a tile gathers, without atomics.
"""

import functools
import math
from typing import Any

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.sort import POSITIONS, group_by_key
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Pointer, Repeated, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel

from ._gridding import EXTRA_TERMS, TILES, Gridding, polynomials

TASK_POINTS = 8192  # per block; a tile of partial sums is then small compared with the points
_THREADS, _TILE_THREADS = 128, 64
_TASKS = Struct.of(
    "Tasks",
    tile=Pointer(I32),
    starts=Pointer(I32),  # of each tile's tasks
    crowded=Pointer(I32),  # the tiles with more than one
    count=I64,
    crowded_count=I64,
)


@functools.cache
def _points_struct(real: np.dtype) -> Struct:
    return Struct.of(
        "Points",
        order=Pointer(I32),  # each point's index in the caller's order
        cells=Pointer(I32),  # this and `offsets` have a row for each axis
        offsets=Pointer(real),
        starts=Pointer(I32),  # of each tile's points
        count=I64,
        length=Repeated(I64, 3),
    )


def _three(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return (1, 1, *sizes)[-3:]


@functools.cache
def plan_kernels(real: np.dtype, rank: int, width: int) -> tuple[Kernel, Kernel]:
    """The interpolation kernel and the spreading kernel."""
    tile, dtype = _three(TILES[rank]), np.dtype(real.char.upper())
    constants: dict[str, Any] = {
        "Real": real,
        "RANK": rank,
        "WIDTH": width,
        "TERMS": width + EXTRA_TERMS,
    }
    # An odd pitch keeps the threads that stage points on different banks.
    slots = zip("zyx", (*tile[:2], min(tile[2], width + 1)))
    weights = {f"of_{name}": Repeated(Repeated(real, n | 1), _TILE_THREADS) for name, n in slots}
    value, first_x = Repeated(dtype, _TILE_THREADS), Repeated(I32, _TILE_THREADS)
    return Kernel.of(
        f"interpolate_{dtype.name}",
        "nufft/kernels/interpolate.cu",
        threads=_THREADS,
        lds_bytes=2 * width * _THREADS * real.itemsize,
        declares=(_points_struct(real),),
        **constants,
    ), Kernel.of(
        f"spread_{dtype.name}",
        "nufft/kernels/spread.cu",
        threads=_TILE_THREADS,
        lds=Struct("Staged", (("value", value), ("first_x", first_x), *weights.items())),
        declares=(_points_struct(real), _TASKS),
        TILE=tile,
        **constants,
    )


def _kernels(real: np.dtype, rank: int, width: int, target: Target) -> tuple[Kernel, Kernel]:
    return plan_kernels(real, rank, width)


class Tiled:
    """Grids and samples are C-ordered, and have a row for each transform."""

    INTERLEAVES = False

    def __init__(
        self, backend: Executor, gridding: Gridding, points: Array, real: np.dtype
    ) -> None:
        xp, (count, rank), (spreading, lengths) = backend.xp, points.shape, gridding
        self._backend, self._count, tile = backend, count, TILES[rank]
        self._kernels, self._tile_cells = plan_kernels(real, rank, spreading.width), math.prod(tile)
        backend.compile_ahead(_kernels, real, rank, spreading.width)
        self._polynomials = backend.upload(polynomials(spreading).T.astype(real, order="C"))

        tiles = [length // n for length, n in zip(lengths, tile)]
        cells, offsets = backend.empty((rank, count), I32), backend.empty((rank, count), real)
        keys = xp.zeros(count, I32)
        for axis in range(rank):
            cells[axis], offsets[axis] = gridding.locate(xp, points, axis, real)
            keys = keys * tiles[axis] + cells[axis] // tile[axis]
        # By plane within a tile, so that a wave's points read few rows of cells.
        planes = _three(tile)[0]
        keys = keys * planes + cells[0] % planes
        starts, order = group_by_key(backend, keys, math.prod(tiles) * planes, POSITIONS)
        starts = starts[::planes].copy()
        for row in (*cells, *offsets):
            row[...] = row.take(order)
        arrays = {"order": order, "cells": cells, "offsets": offsets, "starts": starts}
        self._points = backend.packed(
            _points_struct(real), **arrays, count=count, length=_three(lengths)
        )

        near = (starts[1:] - starts[:-1]).astype(I64).reshape(tiles)
        for axis, n in enumerate(tile):
            reach = 1 + ceil_div(spreading.width - 1, n)
            near = sum(xp.roll(near, back, axis) for back in range(reach))
        pieces = xp.maximum((near.ravel() + (TASK_POINTS - 1)) // TASK_POINTS, 1).astype(I32)
        task_starts = exclusive_scan(backend, pieces, I32)
        crowded = xp.flatnonzero(pieces > 1).astype(I32)
        self._blocks = int(task_starts[-1]), crowded.size
        self._partials = self._blocks[0] - pieces.size
        self._tasks = backend.packed(
            _TASKS,
            tile=row_indices(backend, task_starts, self._blocks[0]),
            starts=task_starts,
            crowded=crowded,
            count=self._blocks[0],
            crowded_count=crowded.size,
        )

    def interpolate(self, grids: Array, samples: Array) -> None:
        blocks = len(grids) * ceil_div(self._count, _THREADS)
        arguments = grids, samples, self._polynomials, self._points
        self._backend.launch(self._kernels[0], blocks, *arguments)

    def spread(self, samples: Array, grids: Array) -> None:
        partials = self._backend.empty(len(grids) * self._partials * self._tile_cells, grids.dtype)
        samples = self._backend.xp.ascontiguousarray(samples)
        given = samples, grids, partials, self._polynomials, self._points, self._tasks
        for is_adding, blocks in enumerate(self._blocks):
            self._backend.launch(self._kernels[1], len(grids) * blocks, *given, is_adding)
