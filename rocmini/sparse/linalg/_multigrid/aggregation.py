"""Aggregates around a distance-2 independent set, found by Luby's rounds with fixed priorities."""

from typing import Any

import numpy as np

from rocmini.runtime.executor import Array
from rocmini.sparse._primitives.arguments import INT32
from rocmini.sparse._primitives.pattern import offsets
from rocmini.sparse._primitives.tallies import any_true
from rocmini.sparse._storage.entries import Csr

from .rows import over_rows

MOST_ROWS = 2**30
_ROOT = np.int32(2**31 - 1)  # above every priority; 0 is a row that can no longer be a root


def aggregates_of(graph: Csr) -> tuple[Array, int]:
    """Each row's aggregate, or -1 if it is alone; and their number. Rows hold their diagonals."""
    place, xp, (indices, indptr) = graph.place, graph.place.xp, graph.pattern.arrays

    def largest_around(values: Array) -> Array:
        return over_rows(graph, values.take(indices), np.maximum)

    has_neighbours = indptr[1:] - indptr[:-1] > 1
    keys = _priorities(xp, graph.shape[0]) * has_neighbours
    while any_true(place, is_open := (keys > 0) & (keys < _ROOT)):
        best = largest_around(largest_around(keys))
        decided = xp.where(best == keys, _ROOT, keys * (best < _ROOT))
        keys = xp.where(is_open, decided, keys)
    is_root = keys == _ROOT
    ranks = offsets(place, is_root, INT32)
    numbers = ranks[1:] * is_root
    for _ in range(2):
        numbers = xp.where(numbers > 0, numbers, largest_around(numbers))
    return numbers - 1, int(ranks[-1])


def _priorities(xp: Any, count: int) -> Array:
    """Distinct and scattered, so that few rounds are needed whatever the numbering."""
    bits = xp.arange(count, dtype=np.uint32)
    for odd in (0x2C1B3C6D, 0x297A2D39):
        bits = bits * np.uint32(odd) & np.uint32(MOST_ROWS - 1)
        bits ^= bits >> np.uint32(15)
    return bits.view(INT32) + 1
