"""Chooses the axes and the shape of a direct convolution's tile, by a count of instructions."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rocmini.runtime.integers import ceil_div

from .tiles import Block, Side

# In instructions of one thread: starting a block or a piece, and moving one item in or out.
_START, _PIECE, _MOVE = 300, 300, 9
_MEMORY = 3  # the instructions that a GPU executes while it moves one byte
_LONGEST_PIECE, _LARGEST_PIECE = 256, 1024  # taps; they are summed one after another


class Shape(NamedTuple):
    cost: float
    width: int
    height: int
    piece: int
    piece_height: int
    in_start: int
    in_pitch: int
    out_start: int
    out_pitch: int
    last_pitch: int = 0


def _up(n: int, multiple: int) -> int:
    return ceil_div(n, multiple) * multiple


def _even_split(total: int, most: int, multiple: int = 1) -> int:
    """The size of equal parts, of at most `most` each, and a multiple if that adds no part."""
    parts = ceil_div(total, most)
    size = ceil_div(total, parts)
    return _up(size, multiple) if parts > 1 and _up(size, multiple) <= most else size


def _widths(side: Side, block: Block) -> Iterator[int]:
    runs = 1
    while runs <= block.threads:
        yield _even_split(side.kept, runs * block.run, 8)
        if runs * block.run >= side.kept:
            return
        runs *= 2


def _pitch(outputs: int, taps: int, block: Block) -> int:
    """Of rows that a sliding sum reads."""
    return (_up(outputs, block.run) + _up(taps, 4) - 1) | 1


def _slides(outputs: int, rows: int, taps: int, block: Block) -> float:
    return _up(ceil_div(outputs, block.run) * rows, 64) * (block.run * (1.2 * taps + 2) + 20)


def _cost(x: Side, y: Side, width: int, height: int, block: Block, **tile: float) -> float:
    """For each output. Arithmetic and the traffic of the outputs' own bytes overlap in part."""
    outputs, waste = width * height, block.waste(x, y, width, height, "out_stride")
    work = block.threads * _START + _MOVE * (outputs * waste + tile["loads"]) + tile["work"]
    tiles = ceil_div(x.kept, width) * ceil_div(y.kept, height)
    return work * tiles / (x.kept * y.kept) + 2 * _MEMORY * block.itemsize


def _pieces(
    x: Side, y: Side, width: int, height: int, block: Block, longest: int
) -> tuple[int, int] | None:
    """The most taps along each axis that fit beside the sums."""
    columns = _up(width, block.run)
    room = block.capacity - height * (columns | 1)
    longest = min(longest, (room - height * (columns + 1)) // (height + 1) // 4 * 4)
    if longest < 1:
        return None
    piece = _even_split(x.taps, longest, 4)
    pitch, padded = _pitch(width, piece, block), _up(piece, 4)
    rows = min(_LARGEST_PIECE // padded, (room - (height - 1) * pitch) // (pitch + padded))
    return piece, _even_split(y.taps, rows) if piece == x.taps else 1  # so the terms stay in order


def _need(width: int, height: int, kx: int, ky: int, block: Block) -> int:
    return (height + ky - 1) * _pitch(width, kx, block) + ky * _up(kx, 4)


def best_shape(x: Side, y: Side, planes: int, block: Block, in_order: bool) -> Shape:
    """For taps along x and y, and `planes` of them along other axes."""
    shapes, longest = [], _LARGEST_PIECE if in_order else _LONGEST_PIECE
    for width in _widths(x, block):
        tallest = block.threads // ceil_div(width, block.run)
        for most in tallest, tallest // 2, tallest // 4, 1:
            height = _even_split(y.kept, max(1, most), 8)
            if not (found := _pieces(x, y, width, height, block, longest)):
                continue
            kx, ky = found
            pieces = planes * ceil_div(x.taps, kx) * ceil_div(y.taps, ky)
            nx, ny = width + kx - 1, height + ky - 1
            loads = pieces * nx * ny * block.waste(x, y, nx, ny, "in_stride")
            work = pieces * (block.threads * _PIECE + ky * _slides(width, height, kx, block))
            cost = _cost(x, y, width, height, block, loads=loads, work=work)
            lds = ky * _up(kx, 4), _pitch(width, kx, block), _need(width, height, kx, ky, block)
            shapes.append(Shape(cost, width, height, kx, ky, *lds, _up(width, block.run) | 1))
            if (kx, ky) == (x.taps, y.taps):
                break
    return min(shapes, key=lambda shape: (in_order and shape.piece < x.taps, shape.cost))


def best_separable_shape(x: Side, y: Side, block: Block) -> Shape | None:
    """For one pass along x and then one along y. None if their halos do not fit."""
    shapes, taps = [], _up(x.taps, 4) + _up(y.taps, 4)
    for width in _widths(x, block):
        pitch, columns = _pitch(width, x.taps, block), _up(width, block.run)
        # The rows of both passes, with their margins, must fit.
        rows = (block.capacity - taps) // (pitch + columns) - _up(y.taps, 4)
        per_round = block.threads // (columns // block.run)
        for most in rows // block.run * block.run, min(per_round + 1 - y.taps, rows - block.run):
            if most < 1:
                continue
            height = _even_split(y.kept, most, 8)
            nx, ny = width + x.taps - 1, height + y.taps - 1
            loads = nx * ny * block.waste(x, y, nx, ny, "in_stride")
            work = _slides(width, ny, x.taps, block) + _slides(height, width, y.taps, block)
            cost = _cost(
                x, y, width, height, block, loads=loads, work=work + block.threads * _PIECE
            )
            end = taps + max(ny, _up(height, block.run)) * pitch
            lds = taps, pitch, end, _pitch(height, y.taps, block), width | 1
            shapes.append(Shape(cost, width, height, x.taps, y.taps, *lds))
    return min(shapes, default=None)


class Choice(NamedTuple):
    shape: Shape
    x: Side
    y: Side
    batch: list[Side]
    further: list[Side]  # the other filtered axes, the last one first


def best_tile(
    filtered: Sequence[Side], batch: Sequence[Side], block: Block, in_order: bool
) -> Choice:
    """`in_order` admits only tiles that add up the terms in C order."""
    choices, sides = [], [*filtered, *batch[:2], *[Side()] * (not batch)]
    last, taps = len(filtered) - 1, math.prod(side.taps for side in filtered)
    for i in [last] if in_order else range(len(filtered)):
        for j, y in enumerate(sides):
            if j != i and not (in_order and j < last - 1):
                x = sides[i]
                shape = best_shape(x, y, taps // (x.taps * y.taps), block, in_order)
                further = [side for a, side in enumerate(filtered) if a not in (i, j)][::-1]
                rest = [side for a, side in enumerate(batch, len(filtered)) if a != j]
                choices.append(Choice(shape, x, y, rest, further))
    return min(choices, key=lambda choice: choice.shape.cost)
