"""Chooses the axes and the shape of a direct convolution's tile, by a count of instructions."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rocmini.runtime.integers import ceil_div

from .tiles import Block, Buffer, Side, Sizes

_START, _PIECE = 250, 300  # instructions of each thread, to start a block and a piece
_MEMORY = 4  # the instructions that a launch's trip through memory costs for each byte of a sum
# A piece's taps are summed one after another, so it is short unless the order is prescribed.
_LONGEST_PIECE, _LARGEST_PIECE = 256, 1024
_BANKS = 32


class Shape(NamedTuple):
    cost: float  # for each output
    piece: Sizes
    loaded: Buffer  # a piece's items, after its taps
    summed: Buffer
    stored: Buffer  # the same, unless a second pass follows


def _up(n: int, multiple: int) -> int:
    return -(-n // multiple) * multiple


def _even_split(total: int, most: int, multiple: int = 1) -> int:
    """The size of equal parts, of at most `most` each, and a multiple if that adds no part."""
    parts = ceil_div(total, most)
    size = ceil_div(total, parts)
    return _up(size, multiple) if parts > 1 and _up(size, multiple) <= most else size


def _powers_of_two(limit: int, enough: int) -> Iterator[int]:
    return (1 << bits for bits in range(min(limit, 2 * enough - 1).bit_length()))


def _sizes(sides: Sequence[Side], runs: int, run: int) -> Iterator[Sizes]:
    """Tiles of at most this many runs of outputs."""
    x, y, z = sides
    for across in _powers_of_two(runs, ceil_div(x.kept, run)):
        width = _even_split(x.kept, across * run, 8)
        rows = runs // ceil_div(width, run)
        heights = [*_powers_of_two(rows, y.kept)] if z.kept > 1 else [rows]
        for height in {_even_split(y.kept, most, 8) for most in (*heights, rows)}:
            yield width, height, _even_split(z.kept, rows // height)


def _rows(start: int, sizes: Sizes, columns: int) -> Buffer:
    """Its pitch is odd, against bank conflicts."""
    return Buffer(start, sizes, (1, columns | 1, (columns | 1) * sizes[1]))


def _end(buffer: Buffer) -> int:
    return buffer.start + buffer.pitches[2] * buffer.sizes[2]


def _loaded(start: int, size: Sizes, piece: Sizes, run: int) -> Buffer:
    box = size[0] + piece[0] - 1, size[1] + piece[1] - 1, size[2] + piece[2] - 1
    pitch = (_up(size[0], run) + piece[0] - 1) | 1
    return Buffer(start, box, (1, pitch, _plane(pitch, size, piece[1])))


def _plane(pitch: int, size: Sizes, ky: int) -> int:
    """The rows of outputs go on through the banks from one plane to the next."""
    return pitch * size[1] + _up(pitch * (ky - 1), _BANKS if size[2] > 1 else 1)


def _slides(size: Sizes, piece: Sizes, run: int) -> float:
    rows = piece[1] * piece[2] * (run * (1.1 * piece[0] + 1) + 20)
    return _up(ceil_div(size[0], run) * size[1] * size[2], 64) * (rows + 4 * run + 50)


def _cost(
    sides: Sequence[Side], loaded: Buffer, size: Sizes, work: float, pieces: int, block: Block
) -> float:
    x, y, z = sides
    loading = block.route((x.in_stride, y.in_stride, z.in_stride), loaded.sizes).cost
    storing = block.route((x.out_stride, y.out_stride, z.out_stride), size).cost
    tile = block.threads * (_START + pieces * _PIECE) + pieces * (loading + work) + storing
    tiles = ceil_div(x.kept, size[0]) * ceil_div(y.kept, size[1]) * ceil_div(z.kept, size[2])
    return tile * tiles / (x.kept * y.kept * z.kept) + 2 * _MEMORY * block.itemsize


def _piece(sides: Sequence[Side], size: Sizes, run: int, room: int, longest: int) -> Sizes | None:
    """The most taps that fit with their items. An axis is split only if the later ones have one."""
    columns, rows = _up(size[0], run), size[1] * size[2]
    most = min(longest, (room - rows * columns) // (rows + 1) // 4 * 4)
    if most < 1:
        return None
    x, y, z = sides
    if (kx := _even_split(x.taps, most, 4)) < x.taps:
        return kx, 1, 1
    pitch, taps = (columns + kx - 1) | 1, _up(kx, 4)
    spare = room - pitch * (size[1] - 1) * size[2] - _BANKS * size[2] * (size[2] > 1)
    most = min(_LARGEST_PIECE // taps, spare // (pitch * size[2] + taps))
    ky = _even_split(y.taps, max(1, most))
    if ky < y.taps:
        return kx, ky, 1
    plane, taps = _plane(pitch, size, ky), taps * ky
    most = min(_LARGEST_PIECE // taps, (room - plane * (size[2] - 1)) // (plane + taps))
    return kx, ky, _even_split(z.taps, most)


def _shapes(
    sides: Sequence[Side], planes: int, block: Block, run: int, in_order: bool
) -> Iterator[Shape]:
    """With a thread for each run, or else with fewer threads, until the whole filter fits."""
    runs, is_whole = block.threads, False
    longest = _LARGEST_PIECE if in_order else _LONGEST_PIECE
    while runs and not is_whole:
        for size in _sizes(sides, runs, run):
            summed = _rows(0, size, _up(size[0], run))
            if piece := _piece(sides, size, run, block.capacity - _end(summed), longest):
                loaded = _loaded(_up(piece[0], 4) * piece[1] * piece[2], size, piece, run)
                pieces = math.prod([ceil_div(side.taps, n) for side, n in zip(sides, piece)])
                cost = _cost(sides, loaded, size, _slides(size, piece, run), planes * pieces, block)
                summed = Buffer(_end(loaded), *summed[1:])
                has_rows = piece[0] == sides[0].taps or not in_order
                is_whole |= pieces == 1 or (4 * runs <= block.threads and has_rows)
                yield Shape(cost, piece, loaded, summed, summed)
        runs = runs * 3 // 4


def best_separable_shape(sides: Sequence[Side], block: Block) -> Shape | None:
    """For one pass along x and then one along y. None if their halos do not fit."""
    (x, y, z), run, shapes = sides, block.run, []
    piece, taps = (x.taps, y.taps, 1), _up(x.taps, 4) + _up(y.taps, 4)
    for across in _powers_of_two(block.threads, ceil_div(x.kept, run)):
        width = _even_split(x.kept, across * run, 8)
        columns = _up(width, run)
        rows = (block.capacity - taps) // (((columns + x.taps - 1) | 1) + columns) - y.taps
        in_one_round = block.threads // (columns // run) + 1 - y.taps
        for most in {rows // run * run, min(in_one_round, rows - run), min(run, rows - run)}:
            if most < 1:
                continue
            height = _even_split(y.kept, most, 8)
            pitch = (_up(height, run) + y.taps - 1) | 1
            # The second pass's results take the place of the first one's items.
            plane = _loaded(0, (width, height, z.kept), piece, run).pitches[2]
            plane = max(plane, _up(height, run) * (width | 1))
            if not (deepest := (block.capacity - taps) // (plane + columns * pitch)):
                continue
            depth = _even_split(z.kept, deepest)
            size = width, height, depth
            loaded = _loaded(taps, size, piece, run)
            first = width, height + y.taps - 1, depth
            summed = Buffer(taps + plane * depth, first, (pitch, 1, columns * pitch))
            stored = Buffer(taps, size, (1, width | 1, _up(height, run) * (width | 1)))
            work = _slides(first, (x.taps, 1, 1), run) + _slides(
                (height, width, depth), (y.taps, 1, 1), run
            )
            cost = _cost(sides, loaded, size, work + block.threads * _PIECE / 2, 1, block)
            shapes.append(Shape(cost, piece, loaded, summed, stored))
    return min(shapes, default=None)


class Choice(NamedTuple):
    shape: Shape
    sides: Sequence[Side]  # the tile's
    batch: Sequence[Side]
    further: Sequence[Side] = ()  # the other filtered axes, the last one first
    is_small: bool = False  # each thread has one output, so that more of them work


def best_tile(
    filtered: Sequence[Side], batch: Sequence[Side], block: Block, in_order: bool, is_small: bool
) -> Choice:
    """`in_order` admits only tiles that add up the terms in C order, and prefers whole rows."""
    count, taps = len(filtered), math.prod(side.taps for side in filtered)
    every, choices = [*filtered[::-1], *batch, Side(), Side()], []
    by_stride = sorted(range(count), key=lambda i: abs(every[i].in_stride))
    offered = range(min(count, 3)) if in_order else sorted(by_stride[:4])
    others = [*offered, count, count + 1][: max(3, len(offered) + min(2, len(batch)))]
    run = 1 if is_small else block.run
    for i in [0] if in_order or is_small else offered:
        for pair in itertools.combinations([j for j in others if j != i], 2):
            axes = i, *pair
            if in_order and any(j < count and j != at for at, j in enumerate(axes)):
                continue
            sides = [every[j] for j in axes]
            planes = taps // math.prod(side.taps for side in sides)
            further = [every[j] for j in range(count) if j not in axes]
            rest = [side for j, side in enumerate(batch, count) if j not in axes]
            shapes = _shapes(sides, planes, block, run, in_order)
            choices += [Choice(shape, sides, rest, further, is_small) for shape in shapes]
    return min(choices, key=lambda c: (in_order and c.shape.piece[0] < every[0].taps, c.shape.cost))
