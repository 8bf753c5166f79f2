"""Weak components, by rounds that hook trees together and then flatten them.

A node's parent never exceeds it, so each component ends up under its first node, whatever the order
of the threads. A root takes its least neighbouring root. One that neither hooks nor is hooked then
has a lesser neighbour in the next round, so two rounds at least halve the unfinished trees.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from rocmini.primitives.map import Map, map_step
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.vectors import RAMP, TAKE, ramp, take
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.spec import Kernel, Step

_MAX_HOPS = 24  # that a thread takes towards its root; each launch divides the depth by its hops

# A hook that a lesser one replaces is not lost, since its edge stays open for the next round.
HOOK = Map(
    "hook_trees",
    "I row, J column, int32 turn",
    "bool is_open, raw int32 parents, raw int32 last_turn",
    """
    if (turn > 1 && !is_open) return;
    const int a = parents[row], b = parents[column], low = smaller(a, b), high = larger(a, b);
    if (!(is_open = a != b)) return;
    if (parents[high] > low) atomicMin(&parents[high], low);
    if (last_turn[0] != turn) last_turn[0] = turn
    """,
)
# Other threads may shorten the path meanwhile, which only helps.
JUMP = Map(
    "jump_to_roots",
    "int32 hops",
    "int32 parent, raw int32 parents",
    """
    const int first = parent;
    int above = first;
    NO_UNROLL for (int hop = 1, next; hop < hops && (next = parents[above]) != above; hop++)
        above = next;
    if (above != first) parent = above
    """,
)
MARK_ROOTS = Map("mark_roots", "int32 parent", "bool is_root", "is_root = parent == i")


def _kernels(row: np.dtype, column: np.dtype, target: Target) -> Iterator[Kernel]:
    yield RAMP.kernel("first step", N=I32)
    yield from (HOOK.kernel("turn", I=row, J=column), JUMP.kernel("hops"), MARK_ROOTS.kernel())
    yield TAKE.kernel(J=I32, T=I32)


def _plan_jumps(n: int, launches: int, target: Target) -> list[Step]:
    return [map_step(JUMP.kernel("hops"), n, ("hops", "parents", "parents"), (), target)] * launches


def weak_components(executor: Executor, n: int, row: Array, column: Array) -> tuple[int, Array]:
    """Their number, and labels in the order of their first nodes. It waits once in each round."""
    executor.compile_ahead(_kernels, row.dtype, column.dtype)
    parents, last_turn = ramp(executor, n, I32, 0, 1), ramp(executor, 1, I32, 0, 0)
    launches = int(math.log(n, _MAX_HOPS)) + 1
    hops = np.int32(int(n ** (1 / launches)) + 1)  # the fewest that flatten any tree
    is_open, flatten = executor.empty(row.size, bool), executor.bound(_plan_jumps, n, launches)
    for turn in itertools.count(1) if row.size else ():
        HOOK(executor, row, column, np.int32(turn), is_open, parents, last_turn)
        if turn > 1 and executor.download(last_turn)[0] != turn:  # the first is seldom the last
            break
        flatten({"hops": hops, "parents": parents})
    MARK_ROOTS(executor, parents, is_root := executor.empty(n, bool))
    ranks = exclusive_scan(executor, is_root, I32)
    labels = take(executor, ranks, parents)
    return int(ranks[-1]), labels
