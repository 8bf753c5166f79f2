"""Direct convolution with up- and down-sampling."""

import functools
import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import DIVISOR
from rocmini.runtime.spec import Kernel, Step

from .direct import MAX_TAPS
from .tiles import (
    TILING,
    Block,
    Buffer,
    Edge,
    Side,
    View,
    merged_batch,
    outer_layout,
    packed_divisor,
    packed_tiling,
    tap_dtype,
    tiled_kernel,
)

_PIECE, _JOB = 500, 120  # instructions of a thread, to start a piece and a run of outputs


class Extrapolation(IntEnum):
    """The edges of `scipy.signal.upfirdn` that are computed from several items."""

    NONE = 0
    SMOOTH = 1
    LINE = 2
    ANTISYMMETRIC = 3
    ANTIREFLECT = 4


class Resampling(NamedTuple):
    up: int
    down: int
    offset: int = 0  # of the first output, at the raised rate
    edge: Edge = Edge.CONSTANT
    extrapolation: Extrapolation = Extrapolation.NONE


_RATES = Struct.of(
    "Rates",
    tiling=TILING,
    up=DIVISOR,
    down=I32,
    terms=I32,  # of an output, at most
    piece=I32,
    out_pitch=I32,
    lane_bits=I32,
    slides=I32,
    extrapolation=I32,
)
_PERIODIC_LIKE = {Extrapolation.ANTISYMMETRIC: Edge.REFLECT, Extrapolation.ANTIREFLECT: Edge.MIRROR}


class _Shape(NamedTuple):
    cost: float
    piece: int
    lanes: int
    slides: bool
    loaded: Buffer
    stored: Buffer


@functools.cache
def polyphase_kernel(signal: np.dtype, taps: np.dtype, out: np.dtype, target: Target) -> Kernel:
    types = {"In": signal, "Out": out, "Sum": out, "Tap": taps, "Real": np.dtype(out.char.lower())}
    return tiled_kernel("polyphase", (Extrapolation, _RATES), target, **types)


def _shape(x: Side, y: Side, height: int, up: int, down: int, block: Block) -> _Shape:
    """The widest tile of this height."""
    terms, room, run = ceil_div(x.taps, up), block.capacity // height - 4, block.run
    piece = ceil_div(terms, ceil_div(terms, room // 2))
    most, slides = 1 + (room - piece - 1) * up // (up + down), piece > 3 * down
    width = min(most // (run * up) * run * up or most, x.kept)
    span = ((width - 1) * down + up - 1) // up + piece
    phases = min(up, width)
    jobs = height * phases * ceil_div(width, phases * run)

    def work(lanes: int) -> float:
        # Items that are a power of two apart meet in a bank.
        conflicts = max(1, math.gcd(down, 32) // lanes) if up == 1 else 1
        sums = ceil_div(piece, lanes) * run * 3
        if slides:
            sums = ceil_div(down, lanes) * (piece // down * (run + 5 + conflicts) + 3 * run + 40)
        threads = (
            ceil_div(jobs * lanes, 64) * 64 + ceil_div(jobs * lanes, block.threads) * block.threads
        ) / 2
        return threads * (sums + _JOB + 2 * run * math.log2(2 * lanes))

    lanes = min((1, 2, 4, 8, 16, 32), key=work)
    loaded = Buffer(0, (span, height, 1), (1, span | 1, 0))
    stored = Buffer(height * (span | 1), (width, height, 1), (1, width | 1, 0))
    loading = block.route((x.in_stride, y.in_stride, 0), loaded.sizes).cost
    tile = ceil_div(terms, piece) * (block.threads * _PIECE + loading + work(lanes))
    tile += block.route((x.out_stride, y.out_stride, 0), stored.sizes).cost
    cost = tile * ceil_div(x.kept, width) * ceil_div(y.kept, height)
    return _Shape(cost, piece, lanes, slides, loaded, stored)


def plan_polyphase(
    signal: View, taps: View, out: View, resampling: Resampling, target: Target
) -> list[Step]:
    up, down, offset, edge, extrapolation = resampling
    *others, last = map(Side, signal.shape, out.shape, signal.strides, out.strides)
    x = last._replace(start=offset, taps=taps.shape[0], edge=edge)
    (y, *batch), block = merged_batch(others) or [Side()], Block.of(out.dtype, target)
    heights = {ceil_div(y.kept, ceil_div(y.kept, 2**bits)) for bits in range(7)}
    _, piece, lanes, slides, loaded, stored = min(_shape(x, y, n, up, down, block) for n in heights)
    like = _PERIODIC_LIKE.get(extrapolation)
    tiles, tiling = packed_tiling((x, y, Side()), block, loaded, stored, stored.start, like)
    rates = _RATES.pack(
        tiling=tiling,
        up=packed_divisor(up),
        down=down,
        terms=ceil_div(x.taps, up),
        piece=piece,
        out_pitch=stored.pitches[1],
        lane_bits=lanes.bit_length() - 1,
        slides=slides,
        extrapolation=extrapolation,
    )
    planes, layout = outer_layout(batch)
    kernel = polyphase_kernel(signal.dtype, taps.dtype, out.dtype, target)
    return [Step(kernel, tiles * planes, ("signal", "taps", "out", "fill"), (rates, layout))]


def resample(
    backend: Executor, signal: Array, taps: Array, out: Array, rates: Resampling, fill: complex = 0
) -> None:
    """Sets `out[n]` to the sum of `signal[i] * taps[offset + n * down - i * up]`.

    That is along the last axis. The offset must be a multiple of the rates' common factor.
    """
    if taps.size > MAX_TAPS:
        raise ValueError(f"the filter has {taps.size} taps; the limit is 2**30")
    if not signal.size:
        out[...] = 0
    elif out.size:
        up, down, offset, *_ = rates
        common = math.gcd(up, down)
        rates = rates._replace(up=up // common, down=down // common, offset=offset // common)
        taps = taps[::common].astype(tap_dtype(taps.dtype, out.dtype), "C", copy=False)
        program = backend.bound(plan_polyphase, *map(View.of, (signal, taps, out)), rates)
        program({"signal": signal, "taps": taps, "out": out, "fill": out.dtype.type(fill)})
