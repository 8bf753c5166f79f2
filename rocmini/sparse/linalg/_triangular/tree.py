"""The elimination tree of a pair of triangular factors.

An entry (i, j) of either factor makes the later of i and j an ancestor of the earlier. The tree is
computed from the stored entries, so this holds with any pivoting, and for incomplete factors.
"""

from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.map import Map
from rocmini.primitives.vectors import ramp, take
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Executor

# Makes `high` the parent of `low` if that is earlier than its parent, which is left in `seen`.
_ADOPT = """
    u32 seen = parents[low];
    for (u32 found; seen > high; seen = found)
        if ((found = atomicCAS((u32*)&parents[low], seen, high)) == seen) break;
"""
FIRST_PARENTS = Map(
    "first_parents",
    "I later, I earlier",
    "raw int32 parents",
    f"const u32 low = earlier, high = later; if (low == high) return; {_ADOPT}",
)
# Merges the paths from both ends of an entry to the root. The tree is unique, so the order of the
# threads does not matter. Row k of `jumps` has ancestors 2**k steps up, which skip most of a path.
MERGE_PATHS = Map(
    "merge_paths",
    "I later, I earlier, raw int32 jumps, int64 levels, int64 n",
    "raw int32 parents",
    f"""
    for (u32 low = earlier, high = later; low != high && high != n;) {{
        for (i64 level = levels - 1; level >= 0; level--)
            if (const u32 above = jumps[level * (n + 1) + low]; above <= high) low = above;
        if (low == high) break;
        {_ADOPT}
        low = smaller(seen, high), high = larger(seen, high);
    }}""",
)


class Links(NamedTuple):
    """The two indices of each entry of a factor."""

    later: Array
    earlier: Array

    @classmethod
    def of(cls, executor: Executor, factor: Any, is_lower: bool) -> "Links":
        """From SciPy's CSC matrix."""
        arrays = factor.indices, factor.indptr
        rows, starts = (executor.upload(array.astype(I32, copy=False)) for array in arrays)
        columns = row_indices(executor, starts, rows.size)
        return cls(rows, columns) if is_lower else cls(columns, rows)


class Tree(NamedTuple):
    """Its arrays are on the host."""

    parents: np.ndarray  # n for a root
    heights: np.ndarray  # 0 for a leaf
    chain: int  # the length of a sequence of rows that each depend on the one before


def elimination_tree(executor: Executor, factors: Any) -> Tree:
    """`factors` are SciPy's."""
    n = factors.shape[0]
    both = Links.of(executor, factors.L, True), Links.of(executor, factors.U, False)
    parents = ramp(executor, n + 1, I32, n, 0)
    for links in both:
        FIRST_PARENTS(executor, *links, parents)
    first = executor.download(parents)[:n].copy()
    heights = _heights(first)
    chain = int(heights.max()) + 1
    table = executor.empty((chain.bit_length(), n + 1), I32)
    take(executor, parents, ramp(executor, n + 1, I32, 0, 1), table[0])
    for level in range(1, len(table)):
        take(executor, table[level - 1], table[level - 1], table[level])
    for links in both:
        MERGE_PATHS(executor, *links, table.ravel(), np.int64(len(table)), np.int64(n), parents)
    merged = executor.download(parents)[:n]
    return Tree(merged, heights if np.array_equal(first, merged) else _heights(merged), chain)


def _heights(parents: np.ndarray) -> np.ndarray:
    heights = [0] * (parents.size + 1)
    for height, parent in zip(heights, parents.tolist()):  # a child comes before its parent
        if height >= heights[parent]:
            heights[parent] = height + 1
    return np.array(heights[:-1], I32)
