"""Direct correlation along any axes, and its separable form."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.arrays import overlap
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, Repeated, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.layout import DIVISOR, MAX_AXES, c_strides, divisor
from rocmini.runtime.spec import Kernel, Scratch, Step

from .tile_shapes import Choice, best_separable_shape, best_tile
from .tiles import (
    SIDE,
    TILING,
    Block,
    Edge,
    Side,
    View,
    grid,
    merged_batch,
    rounds,
    tap_dtype,
    tiled_kernel,
    tiling_fields,
)

MAX_RANK, MAX_TAPS = MAX_AXES, 2**30
_FURTHER = Struct.of("Further", side=SIDE, kept=DIVISOR, taps=DIVISOR)
_PROBLEM = Struct.of(
    "Problem",
    tiling=TILING,
    **dict.fromkeys(("piece_height", "last_pitch", "planes", "further_axes"), I32),
    **dict.fromkeys(("skips_zeros", "conjugates", "pairs", "repairs"), I32),
    further=Repeated(_FURTHER, MAX_RANK - 1),
)


class Rule(NamedTuple):
    """How the terms are summed."""

    total: np.dtype  # the type of the sums
    skips_zeros: bool = False  # a tap of 0 has no term, and so does not spread a NaN
    conjugates: bool = False  # the taps
    repairs: bool = False  # the output holds a draft, which is kept wherever it is finite


class Pass(NamedTuple):
    """One axis of a separable filter. Output i starts at item `start + i`."""

    axis: int
    start: int
    edge: Edge
    divisor: int = 1  # of each sum, if the result is an integer


@functools.cache
def direct_kernel(
    signal: np.dtype, taps: np.dtype, out: np.dtype, total: np.dtype, target: Target
) -> Kernel:
    types = {"In": signal, "Weight": taps, "Out": out, "Sum": total, "Tap": tap_dtype(taps, total)}
    return tiled_kernel("direct", (_PROBLEM,), target, **types)


def _step(
    choice: Choice, kernel: Kernel, rule: Rule, slots: tuple[Any, ...], pairs: bool = False
) -> Step:
    shape, x, y, batch, further = choice
    sizes = shape._asdict()
    own = {name: sizes.pop(name) for name in ("cost", "piece_height", "last_pitch")}
    flags = {name: value for name, value in rule._asdict().items() if name != "total"}
    problem: Any = _PROBLEM.pack(
        tiling=tiling_fields(x, y, **sizes),
        piece_height=own["piece_height"],
        last_pitch=own["last_pitch"],
        planes=math.prod(side.taps for side in further),
        further_axes=len(further),
        pairs=pairs and shape.piece == x.taps,
        further=_columns(further),
        **flags,
    )
    blocks, layout = grid(x, y, shape.width, shape.height, batch, further)
    return Step(kernel, blocks, (*slots, "fill"), (problem, layout))


def _columns(further: Sequence[Side]) -> dict[str, Any]:
    def transposed(rows: list[Any]) -> Any:
        if not isinstance(rows[0], dict):
            return rows + rows[:1] * (MAX_RANK - 1 - len(rows))
        return {name: transposed([row[name] for row in rows]) for name in rows[0]}

    rows = [{"side": s.fields(), "kept": divisor(s.kept), "taps": divisor(s.taps)} for s in further]
    return transposed(rows) if rows else {}


def _sides(signal: View, out: View) -> list[Side]:
    return list(map(Side, signal.shape, out.shape, signal.item_strides, out.item_strides))


def plan_correlation(
    signal: View,
    taps: View,
    out: View,
    starts: tuple[int, ...],
    edges: tuple[Edge, ...],
    rule: Rule,
    target: Target,
) -> list[Step]:
    along = zip(_sides(signal, out), starts, taps.shape, taps.item_strides, edges)
    sides = [Side(*side[:4], *rest) for side, *rest in along]
    filtered = [side for side in sides if not side.is_batch]
    batch = merged_batch([side for side in sides if side.is_batch])
    if len(filtered) + len(batch) > MAX_RANK:
        raise ValueError(
            f"in1 and in2 have {len(sides)} axes; the direct method's limit is {MAX_RANK}"
        )
    kernel = direct_kernel(signal.dtype, taps.dtype, out.dtype, rule.total, target)
    filtered = filtered or [batch.pop(0) if batch else Side()]
    choice = best_tile(filtered, batch, Block.of(rule.total, target), rounds(out.dtype, rule.total))
    return [_step(choice, kernel, rule, ("signal", "taps", None, "out"))]


def correlate(
    backend: Executor,
    signal: Array,
    taps: Array,
    out: Array,
    starts: tuple[int, ...],
    edges: tuple[Edge, ...],
    rule: Rule,
    fill: complex = 0,
) -> None:
    """Sets `out[i]` to the sum of `taps[t] * signal[starts + i + t]`. It must overlap neither.

    All three have the same rank. If one edge is ABSENT all must be, and each output needs a term.
    """
    if taps.size > MAX_TAPS:
        raise ValueError(f"the filter has {taps.size} taps; the direct method's limit is 2**30")
    if out.size:
        views = View.of(signal), View.of(taps), View.of(out)
        program = backend.bound(plan_correlation, *views, starts, edges, rule)
        program({"signal": signal, "taps": taps, "out": out, "fill": rule.total.type(fill)})


def convolve(
    backend: Executor,
    signal: Array,
    taps: Array,
    out: Array,
    starts: Sequence[int],
    edge: Edge = Edge.ABSENT,
    fill: complex = 0,
    repairs: bool = False,
) -> None:
    """Sets `out` to the part of the full convolution from `starts` on."""
    total = out.dtype
    if total.kind in "biu":  # unsigned sums wrap as NumPy's signed ones do
        total = np.dtype(f"u{max(4, total.itemsize)}")
        fill = int(fill.real) % 2 ** (8 * total.itemsize)
    firsts = tuple([start + 1 - count for start, count in zip(starts, taps.shape)])
    backwards = taps[(slice(None, None, -1),) * taps.ndim]
    rule = Rule(total, repairs=repairs)
    correlate(backend, signal, backwards, out, firsts, (edge,) * taps.ndim, rule, fill)


def _choose(
    passes: Sequence[tuple[Pass, View]], source: View, result: View, total: np.dtype, target: Target
) -> Choice | None:
    """The tile for one pass, or for two in one kernel."""
    sides, block = _sides(source, result), Block.of(total, target)
    filtered = [
        Side(*sides[axis][:4], start, taps.shape[0], taps.item_strides[0], edge, by)
        for (axis, start, edge, by), taps in passes
    ]
    axes = [one.axis for one, _ in passes]
    batch = merged_batch([side for axis, side in enumerate(sides) if axis not in axes])
    if len(passes) == 1:
        return best_tile(filtered, batch, block, rounds(result.dtype, total))
    x, y = filtered
    shape = best_separable_shape(x, y, block)
    return shape and Choice(shape, x, y, batch, [])


def plan_separable(
    signal: View,
    passes: tuple[tuple[Pass, View], ...],
    out: View,
    is_in_place: bool,
    rule: Rule,
    target: Target,
) -> list[Step]:
    """The launches take turns to write `out` and a scratch array. The last may write either."""
    size = out.dtype.itemsize
    spare = View(out.shape, tuple(stride * size for stride in c_strides(out.shape)), out.dtype)

    def cost(first: int, end: int) -> float:
        found = _choose(passes[first:end], spare if first else signal, spare, rule.total, target)
        return found.shape.cost if found else math.inf

    groups, end = [], len(passes)
    while end:  # from the last pass, whose axis and the one before it are most often the fastest
        joins = end > 1 and cost(end - 2, end) < cost(end - 2, end - 1) + cost(end - 1, end)
        groups.append(range(end - 1 - joins, end))
        end -= 1 + joins
    views = {"signal": signal, "out": out, "spare": spare}
    results = ["spare", "out"] if is_in_place or len(groups) % 2 == 0 else ["out", "spare"]
    steps, source = [], "signal"
    for turn, group in enumerate(reversed(groups)):
        result, own = results[turn % 2], passes[group.start : group.stop]
        choice = _choose(own, views[source], views[result], rule.total, target)
        assert choice, "whether a tile fits does not depend on the strides"
        kernel = direct_kernel(views[source].dtype, own[0][1].dtype, out.dtype, rule.total, target)
        slots = source, group[0], group[1] if len(group) > 1 else None, result
        is_new = result == "spare" and turn < 2
        scratch = (Scratch("spare", out.shape, out.dtype),) * is_new
        steps.append(_step(choice, kernel, rule, slots, pairs=True)._replace(scratch=scratch))
        source = result
    return steps


def correlate_separably(
    backend: Executor,
    signal: Array,
    passes: Sequence[tuple[Pass, Array]],
    out: Array,
    rule: Rule,
    fill: complex = 0,
) -> None:
    """Each pass in turn, with its vector of taps, which have one dtype. `out` may overlap `signal`.

    The passes have different axes. Each one's result is rounded to the dtype of `out`.
    """
    is_in_place, seen = overlap(backend, signal, out), [(p, View.of(t)) for p, t in passes]
    problem = View.of(signal), tuple(seen), View.of(out), is_in_place, rule
    slots: dict[Any, Any] = {"signal": signal, "out": out, "fill": rule.total.type(fill)}
    slots |= {index: taps for index, (_, taps) in enumerate(passes)}
    (program := backend.bound(plan_separable, *problem))(slots)
    if is_in_place and len(program) % 2:
        out[...] = slots["spare"]
