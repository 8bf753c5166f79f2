"""Elementwise operations on two sparse matrices of one shape.

Each entry finds its place in the merged row by a binary search, so long rows cost no more than
short ones. An entry that both matrices hold leaves one place empty, which goes with the zeros.
"""

import numpy as np

from ..runtime.executor import Array, Executor
from ..runtime.snippet import Elementwise
from .arguments import index_dtype
from .entries import Csr
from .pattern import FIND_ROW, search
from .structures import CsrPattern

_INPUTS = (
    "T value, I column, raw I indptr, raw T other_data, raw I other_indices, raw I other_indptr, "
    "int64 rows, bool is_right"
)
_PAIR_UP = f"""
    {FIND_ROW}
    const I stop = other_indptr[row + 1];
    {search("at", "other_indices", "other_indptr[row]", "stop", "< column")}
    const bool paired = at < stop && other_indices[at] == column;
    const I slot = i + at + (paired && is_right);
    T left = T(0), right = T(0);
    if (!is_right) left = value;
    if (!is_right && paired) right = other_data[at];
    if (is_right && !paired) right = value;
    indices[slot] = column;
"""
MERGE_PAIRS = Elementwise(
    "merge_pairs",
    _INPUTS,
    "raw I indices, raw T lefts, raw T rights",
    f"{_PAIR_UP} lefts[slot] = left; rights[slot] = right",
)
MERGE_SUMS = Elementwise(
    "merge_sums",
    f"{_INPUTS}, bool subtract",
    "raw I indices, raw T sums, raw bool kept",
    f"""{_PAIR_UP}
    const T total = subtract ? T(left - right) : T(left + right);
    sums[slot] = total;
    kept[slot] = !(total == T(0))
    """,
)


def combined(left: Csr, right: Csr, ufunc: str) -> Csr:
    """The NumPy function of that name, which must give 0 for two zeros. No zero is stored."""
    place, dtype = left.place, np.promote_types(left.data.dtype, right.data.dtype)
    left, right = left.astype(dtype).summed(), right.astype(dtype).summed()
    function = getattr(place.xp, "not_equal" if (ufunc, dtype) == ("subtract", bool) else ufunc)
    if left.pattern is right.pattern:
        return Csr(place, function(left.data, right.data), left.pattern).without_zeros()

    slots = left.data.size + right.data.size
    index = index_dtype(slots, left.pattern.indices, right.pattern.indices)
    sides = [
        (side.data, *(array.astype(index, copy=False) for array in side.pattern.arrays))
        for side in (left, right)
    ]
    indices, values = place.empty(slots, index), place.empty(slots, dtype)
    pattern = CsrPattern(indices, sides[0][2] + sides[1][2], left.shape[1], canonical=True)

    if isinstance(place, Executor) and ufunc in ("add", "subtract"):
        kept = place.empty(slots, bool)
        _merge(place, MERGE_SUMS, sides, np.bool_(ufunc == "subtract"), indices, values, kept)
        return Csr(place, values, pattern).where(kept)
    rights = place.empty(slots, dtype)
    if isinstance(place, Executor):
        _merge(place, MERGE_PAIRS, sides, indices, values, rights)
    else:
        _merge_on_host(left, right, indices, values, rights)
    return Csr(place, function(values, rights), pattern).without_zeros()


def _merge(
    executor: Executor, snippet: Elementwise, sides: list[tuple[Array, ...]], *rest: Array
) -> None:
    rows = np.int64(sides[0][2].size - 1)
    executor.elementwise(snippet, *sides[0], *sides[1], rows, np.False_, *rest)
    executor.elementwise(snippet, *sides[1], *sides[0], rows, np.True_, *rest)


def _merge_on_host(left: Csr, right: Csr, indices: Array, lefts: Array, rights: Array) -> None:
    a, b = left.triplets(), right.triplets()
    row, col = np.concatenate([a.row, b.row]), np.concatenate([a.col, b.col])
    order = a._replace(row=row, col=col).row_major_order()  # a stable sort of two runs is a merge
    row, indices[:] = row[order], col[order]
    lefts[:] = np.concatenate([a.data, np.zeros_like(b.data)])[order]
    rights[:] = np.concatenate([np.zeros_like(a.data), b.data])[order]
    paired = np.flatnonzero((row[1:] == row[:-1]) & (indices[1:] == indices[:-1]))
    rights[paired], rights[paired + 1] = rights[paired + 1], 0
