"""Separable filters: passes along one axis each, two to a kernel where that pays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Executor
from rocmini.runtime.spec import Scratch, Step

from .direct import Correlation, Rule, direct_kernel, direct_step, has_few_outputs, sides_of
from .tile_shapes import Choice, best_separable_shape, best_tile
from .tiles import Block, Edge, Side, View, merged_batch, rounds


class Pass(NamedTuple):
    """One axis of a separable filter. Output i starts at item `start + i`."""

    axis: int
    start: int
    edge: Edge
    divisor: int = 1  # of each sum, if the result is an integer


def _choose(
    passes: Sequence[tuple[Pass, View]], source: View, result: View, total: np.dtype, target: Target
) -> Choice | None:
    """The tile for one pass, or for two in one kernel."""
    sides, block = sides_of(source, result), Block.of(total, target)
    filtered = [
        Side(*sides[axis][:4], start, taps.strides[0], taps.shape[0], edge, by)
        for (axis, start, edge, by), taps in passes
    ]
    axes = [one.axis for one, _ in passes]
    batch = merged_batch([side for axis, side in enumerate(sides) if axis not in axes])
    if len(passes) == 1:
        in_order = rounds(result.dtype, total)
        is_small = has_few_outputs(result, target) and not in_order
        return best_tile(filtered, batch, block, in_order, is_small)
    sides = [*filtered, *batch, Side()][:3]
    shape = best_separable_shape(sides, block)
    return shape and Choice(shape, sides, batch[1:])


def plan_separable(
    signal: View, passes: tuple[tuple[Pass, View], ...], out: View, rule: Rule, target: Target
) -> list[Step]:
    """The launches take turns to write `out` and a spare array."""
    block, spare = Block.of(rule.total, target), View.dense(out.shape, out.dtype)

    def cost(first: int, end: int) -> float:
        found = _choose(passes[first:end], spare if first else signal, spare, rule.total, target)
        return found.shape.cost if found else math.inf

    groups, end = [], len(passes)
    while end:  # from the last pass, whose axis and the one before it are most often the fastest
        joins = end > 1 and (together := cost(end - 2, end)) < math.inf
        if joins and not has_few_outputs(out, target):
            joins = together < cost(end - 2, end - 1) + cost(end - 1, end)
        groups.append(range(end - 1 - joins, end))
        end -= 1 + joins
    views = {"signal": signal, "out": out, "spare": spare}
    results = ["spare", "out"] if rule.is_in_place or len(groups) % 2 == 0 else ["out", "spare"]
    steps, source = [], "signal"
    for turn, group in enumerate(reversed(groups)):
        result, own = results[turn % 2], passes[group.start : group.stop]
        choice = _choose(own, views[source], views[result], rule.total, target)
        assert choice, "whether a tile fits does not depend on the strides"
        kernel = direct_kernel(views[source].dtype, own[0][1].dtype, out.dtype, rule.total, target)
        slots = source, group[0], group[1] if len(group) > 1 else None, result
        scratch = (Scratch("spare", out.shape, out.dtype),) * (result == "spare" and turn < 2)
        steps.append(
            direct_step(choice, kernel, rule, slots, block, True)._replace(scratch=scratch)
        )
        source = result
    return steps


def separable_correlation(
    backend: Executor,
    signal: View,
    passes: Sequence[tuple[Pass, View]],
    out: View,
    rule: Rule,
    fill: complex = 0,
) -> Correlation:
    """It runs each pass in turn, and rounds each one's result to the dtype of `out`.

    The passes have different axes, and each has a vector of taps. Those have one dtype.
    """
    program = backend.bound(plan_separable, signal, tuple(passes), out, rule)
    return Correlation(program, rule.total.type(fill), rule.is_in_place and len(program) % 2 == 1)
