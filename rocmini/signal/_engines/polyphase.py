"""Direct convolution with up- and down-sampling."""

import functools
import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import DIVISOR, divisor
from rocmini.runtime.spec import Kernel, Step

from .direct import MAX_TAPS
from .tiles import (
    TILING,
    Block,
    Edge,
    Side,
    View,
    grid,
    merged_batch,
    tap_dtype,
    tiled_kernel,
    tiling_fields,
)

_START, _MOVE = 600, 9  # instructions of one thread: for a piece, and to move an item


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
    "Rates", tiling=TILING, up=DIVISOR, down=I64, terms=I32, lane_bits=I32, extrapolation=I32
)
_PERIODIC_LIKE = {Extrapolation.ANTISYMMETRIC: Edge.REFLECT, Extrapolation.ANTIREFLECT: Edge.MIRROR}


class _Shape(NamedTuple):
    cost: float
    width: int
    height: int
    piece: int
    in_pitch: int
    lanes: int


@functools.cache
def polyphase_kernel(signal: np.dtype, taps: np.dtype, out: np.dtype, target: Target) -> Kernel:
    types = {"In": signal, "Out": out, "Sum": out, "Tap": taps, "Real": np.dtype(out.char.lower())}
    return tiled_kernel("polyphase", (Extrapolation, _RATES), target, WAVE=target.wave, **types)


def _shape(x: Side, y: Side, height: int, up: int, down: int, block: Block) -> _Shape:
    """The widest tile of this height."""
    terms, room = ceil_div(x.taps, up), block.capacity // height - 4
    piece = ceil_div(terms, ceil_div(terms, room // 2))
    most = 1 + (room - piece - 1) * up // (up + down)
    whole = block.run * up
    most = most // whole * whole or most
    width = min(most, x.kept)
    span = ((width - 1) * down + up - 1) // up + piece
    phases = min(up, width)
    jobs, slides = height * phases * ceil_div(width, phases * block.run), min(down, piece)
    each = block.run * (3 + 1.7 * ceil_div(piece, down)) + 30

    def work(lanes: int) -> float:
        # Lanes that are a power of two apart meet in a bank.
        conflicts = max(1, math.gcd(down, 32) // lanes) if up == 1 else 1
        rounds = ceil_div(jobs * lanes, block.threads) * block.threads
        sums = ceil_div(slides, lanes) * (each + 4 * conflicts * (block.run + piece / down))
        return rounds * (sums + 100 + 4 * block.run * math.log2(2 * lanes))

    lanes = min((1, 2, 4, 8, 16, 32), key=work)
    loads = span * height * block.waste(x, y, span, height, "in_stride")
    tile = ceil_div(terms, piece) * (block.threads * _START + _MOVE * loads + work(lanes))
    tile += _MOVE * width * height * block.waste(x, y, width, height, "out_stride")
    cost = tile * ceil_div(x.kept, width) * ceil_div(y.kept, height)
    return _Shape(cost, width, height, piece, span | 1, lanes)


def plan_polyphase(
    signal: View, taps: View, out: View, resampling: Resampling, target: Target
) -> list[Step]:
    up, down, offset, edge, extrapolation = resampling
    *others, last = map(Side, signal.shape, out.shape, signal.item_strides, out.item_strides)
    x = last._replace(start=offset, taps=taps.shape[0], edge=edge)
    (y, *batch), block = merged_batch(others) or [Side()], Block.of(out.dtype, target)
    heights = {min(y.kept, 2**bits) for bits in range(7)}
    shape = min(_shape(x, y, height, up, down, block) for height in heights)
    _, width, height, piece, pitch, lanes = shape
    sizes = {"width": width, "height": height, "piece": piece, "in_pitch": pitch}
    sizes |= {"out_start": height * pitch, "out_pitch": width | 1}
    rates = _RATES.pack(
        tiling=tiling_fields(x, y, _PERIODIC_LIKE.get(extrapolation), **sizes),
        up=divisor(up),
        down=down,
        terms=ceil_div(x.taps, up),
        lane_bits=lanes.bit_length() - 1,
        extrapolation=extrapolation,
    )
    blocks, layout = grid(x, y, width, height, batch)
    kernel = polyphase_kernel(signal.dtype, taps.dtype, out.dtype, target)
    return [Step(kernel, blocks, ("signal", "taps", "out", "fill"), (rates, layout))]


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
        up, down, offset, *edges = rates
        common = math.gcd(up, down)
        rates = Resampling(up // common, down // common, offset // common, *edges)  # type: ignore[arg-type]
        taps = taps[::common].astype(tap_dtype(taps.dtype, out.dtype), "C", copy=False)
        program = backend.bound(plan_polyphase, *map(View.of, (signal, taps, out)), rates)
        program({"signal": signal, "taps": taps, "out": out, "fill": out.dtype.type(fill)})
