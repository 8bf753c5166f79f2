"""Direct correlation and convolution along any axes."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Repeated, Struct
from rocmini.runtime.executor import Array, Executor, Program
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.layout import DIVISOR, MAX_AXES
from rocmini.runtime.spec import Kernel, Scratch, Step

from .tile_shapes import Choice, best_tile
from .tiles import (
    COUNT,
    SIDE,
    TILING,
    Block,
    Edge,
    Side,
    View,
    merged_batch,
    outer_layout,
    packed_count,
    packed_divisor,
    packed_tiling,
    rounds,
    tap_dtype,
    tiled_kernel,
)

MAX_RANK, MAX_TAPS = MAX_AXES, 2**30
_SMALL = 512  # outputs for each compute unit; with fewer, runs of them would leave it idle
_FURTHER = Struct.of("Further", side=SIDE, kept=DIVISOR, taps=DIVISOR)
_PROBLEM = Struct.of(
    "Problem",
    tiling=TILING,
    first_tap=I64,  # its offset in bytes
    piece=Repeated(I32, 3),
    pitch=Repeated(I32, 3),  # of the sums
    pieces=Repeated(COUNT, 3),
    pieces_a_plane=COUNT,
    # A second pass: where its taps are, how many rows they add, and the pitches of its sums.
    second_taps=I32,
    second_reach=I32,
    last_pitch=Repeated(I32, 3),
    all_pieces=I32,
    further_axes=I32,
    has_pieces=I32,
    is_small=I32,
    skips_zeros=I32,
    conjugates=I32,
    pairs=I32,
    repairs=I32,
    further=Repeated(_FURTHER, MAX_RANK - 1),
)
_UNUSED = Side().packed(), packed_divisor(1), packed_divisor(1)


class Rule(NamedTuple):
    """How the terms are summed."""

    total: np.dtype  # the type of the sums
    reverses: bool = False  # the taps, along every axis; only in a filter of one pass
    conjugates: bool = False  # the taps
    skips_zeros: bool = False  # a tap of 0 has no term, and so does not spread a NaN
    is_in_place: bool = False  # the output may overlap the signal
    repairs: bool = False  # the output holds a draft, which is kept wherever it is finite


class Correlation(NamedTuple):
    """A filter that is ready to run on arrays like those that it was planned for."""

    program: Program
    fill: Any
    ends_in_spare: bool

    def __call__(self, signal: Array, out: Array, *taps: Array) -> Array:
        slots: dict[Any, Any] = {"signal": signal, "out": out, "fill": self.fill}
        slots.update(enumerate(taps))
        self.program(slots)
        if self.ends_in_spare:
            out[...] = slots["spare"]
        return out


@functools.cache
def direct_kernel(
    signal: np.dtype, taps: np.dtype, out: np.dtype, total: np.dtype, target: Target
) -> Kernel:
    types = {"In": signal, "Weight": taps, "Out": out, "Sum": total, "Tap": tap_dtype(taps, total)}
    return tiled_kernel("direct", (_PROBLEM,), target, **types)


def direct_step(
    choice: Choice, kernel: Kernel, rule: Rule, slots: tuple[Any, ...], block: Block, pairs: bool
) -> Step:
    (_, piece, loaded, summed, stored), sides, batch, further, is_small = choice
    first_tap = 0
    if rule.reverses:
        first_tap = sum((side.taps - 1) * side.tap_stride for side in (*sides, *further))
        sides, further = (
            [s._replace(tap_stride=-s.tap_stride) for s in p] for p in (sides, further)
        )
    tiles, tiling = packed_tiling(sides, block, loaded, stored, summed.start)
    planes, layout = outer_layout(batch, further)
    others = [(side.packed(), *map(packed_divisor, (side.kept, side.taps))) for side in further]
    pieces, has_second = [ceil_div(s.taps, n) for s, n in zip(sides, piece)], stored != summed
    all_pieces = math.prod(pieces) * math.prod(side.taps for side in further)
    problem = _PROBLEM.pack(
        tiling=tiling,
        first_tap=first_tap,
        piece=(piece[0], 1, 1) if has_second else piece,
        pitch=summed.pitches,
        pieces=list(map(packed_count, pieces)),
        pieces_a_plane=packed_count(math.prod(pieces)),
        second_taps=ceil_div(piece[0], 4) * 4 * has_second,
        second_reach=(sides[1].taps - 1) * has_second,
        last_pitch=(stored.pitches[1], 1, stored.pitches[2]),
        all_pieces=all_pieces,
        further_axes=len(further),
        has_pieces=all_pieces > 1,
        is_small=is_small,
        skips_zeros=rule.skips_zeros,
        conjugates=rule.conjugates,
        pairs=pairs and piece[0] == sides[0].taps,
        repairs=rule.repairs,
        **({"further": others + [_UNUSED] * (MAX_RANK - 1 - len(others))} if others else {}),
    )
    return Step(kernel, tiles * planes, (*slots, "fill"), (problem, layout))


def sides_of(signal: View, out: View) -> list[Side]:
    return list(map(Side, signal.shape, out.shape, signal.strides, out.strides))


def has_few_outputs(out: View, target: Target) -> bool:
    return math.prod(out.shape) <= _SMALL * target.compute_units


def plan_correlation(
    signal: View,
    taps: View,
    out: View,
    starts: tuple[int, ...],
    edges: tuple[Edge, ...],
    rule: Rule,
    target: Target,
) -> list[Step]:
    if (count := math.prod(taps.shape)) > MAX_TAPS:
        raise ValueError(f"the filter has {count} taps; the direct method's limit is 2**30")
    if not math.prod(out.shape):
        return []
    out = View.dense(out.shape, out.dtype) if rule.is_in_place else out
    along = zip(sides_of(signal, out), starts, taps.strides, taps.shape, edges)
    sides = [Side(*side[:4], start, step, count, edge) for side, start, step, count, edge in along]
    filtered = [side for side in sides if not side.is_batch]
    batch = merged_batch([side for side in sides if side.is_batch])
    if (rank := len(filtered) + len(batch)) > MAX_RANK:
        raise ValueError(f"in1 and in2 have {rank} axes; the direct method's limit is {MAX_RANK}")
    kernel = direct_kernel(signal.dtype, taps.dtype, out.dtype, rule.total, target)
    filtered = filtered or [(batch.pop(0) if batch else Side())._replace(edge=Edge.CONSTANT)]
    block, in_order = Block.of(rule.total, target), rounds(out.dtype, rule.total)
    choice = best_tile(filtered, batch, block, in_order, has_few_outputs(out, target))
    slots = "signal", 0, None, "spare" if rule.is_in_place else "out"
    scratch = (Scratch("spare", out.shape, out.dtype),) * rule.is_in_place
    return [direct_step(choice, kernel, rule, slots, block, False)._replace(scratch=scratch)]


def correlation(
    backend: Executor,
    signal: View,
    taps: View,
    out: View,
    starts: tuple[int, ...],
    edges: tuple[Edge, ...],
    rule: Rule,
    fill: complex = 0,
) -> Correlation:
    """It sets `out[i]` to the sum of `taps[t] * signal[starts + i + t]`.

    All three have the same rank. If one edge is ABSENT all must be, and each output needs a term.
    """
    program = backend.bound(plan_correlation, signal, taps, out, starts, edges, rule)
    return Correlation(program, rule.total.type(fill), rule.is_in_place)


def convolution(
    backend: Executor,
    signal: View,
    taps: View,
    out: View,
    starts: Sequence[int],
    edge: Edge = Edge.ABSENT,
    fill: complex = 0,
    **flags: bool,
) -> Correlation:
    """It sets `out` to the part of the full convolution from `starts` on. Its rule gets `flags`."""
    total = out.dtype
    if total.kind in "biu":  # unsigned sums wrap as NumPy's signed ones do
        total = np.dtype(f"u{max(4, total.itemsize)}")
        fill = int(fill.real) % 2 ** (8 * total.itemsize)
    firsts = tuple([start + 1 - count for start, count in zip(starts, taps.shape)])
    rule = Rule(total, **{"reverses": True} | flags)
    return correlation(backend, signal, taps, out, firsts, (edge,) * len(firsts), rule, fill)


def convolve(
    backend: Executor, signal: Array, taps: Array, out: Array, starts: Sequence[int], **flags: bool
) -> Array:
    x, h, y = View.of(signal), View.of(taps), View.of(out)
    return convolution(backend, x, h, y, starts, Edge.ABSENT, 0, **flags)(signal, out, taps)
