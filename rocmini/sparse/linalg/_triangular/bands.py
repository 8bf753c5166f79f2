"""Cuts an elimination tree into bands of heights, whose diagonal blocks are then inverted.

In the inverse of a band's block, a node is coupled only to its ancestors within the band. So a band
near the leaves, which has many nodes, must be thin, and one near the root can be thick.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rocmini.runtime.declarations import I32

from .tree import Tree

MAX_THICKNESS = 1024  # the work of inverting grows with its square
_MAX_BANDS = 1024
_MAX_ENTRIES = 2**31 - 1
_MANY_BANDS = 16  # with more, their launches are worth twice the memory


class Bands(NamedTuple):
    thicknesses: list[int]
    entries: int  # a bound on those of one factor's inverted blocks


def _bands(
    counts: np.ndarray, allowance: int, max_entries: int, max_thickness: int
) -> Bands | None:
    """Each band is as thick as the allowance of entries permits. `counts` are nodes by height."""
    thicknesses, bottom, entries = [], 0, 0
    while bottom < counts.size:
        sizes = counts[bottom : bottom + max_thickness].cumsum().cumsum()
        thicknesses.append(thickness := max(1, int(sizes.searchsorted(allowance, "right"))))
        bottom, entries = bottom + thickness, entries + int(sizes[thickness - 1])
        if entries > max_entries or len(thicknesses) > _MAX_BANDS:
            return None
    return Bands(thicknesses, entries)


def best_bands(
    tree: Tree, entries: int, max_thickness: int, seconds: Callable[[Bands], float]
) -> Bands | None:
    """The fastest whose inverses have this many entries at most, or twice as many in a tall tree.

    None if the tree is too tall even for that, like that of a long tridiagonal matrix.
    """
    counts = np.bincount(tree.heights)
    for limit in (min(entries, _MAX_ENTRIES), min(2 * entries, _MAX_ENTRIES)):
        allowances = (limit >> shift for shift in range(_MAX_BANDS.bit_length()))
        found = (_bands(counts, allowance, limit, max_thickness) for allowance in allowances)
        best = min(filter(None, found), key=seconds, default=None)
        if best and len(best.thicknesses) <= _MANY_BANDS:
            break
    return best


def inverted(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty(permutation.size, I32)
    inverse[permutation] = np.arange(permutation.size, dtype=I32)
    return inverse


class Numbering(NamedTuple):
    """New numbers for the nodes, which make each band contiguous. The arrays are on the host."""

    edges: np.ndarray  # the first position of each band, and then n
    positions: np.ndarray  # of each node
    parents: np.ndarray  # from position to position, or -1 for one outside the band

    @classmethod
    def of(cls, tree: Tree, bands: Bands) -> "Numbering":
        n, count = tree.parents.size, len(bands.thicknesses)
        band = np.repeat(np.arange(count, dtype=np.uint16), bands.thicknesses)[tree.heights]
        positions = inverted(order := np.argsort(band, kind="stable"))
        above = np.minimum(tree.parents, n - 1)
        is_inside = (tree.parents < n) & (band[above] == band)
        parents = np.where(is_inside, positions[above], I32.type(-1))[order]
        return cls(np.append(0, np.bincount(band).cumsum()), positions, parents)
