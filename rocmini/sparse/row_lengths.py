"""The longest row of a CSR matrix, by a reduction in two passes."""

from typing import Any

import numpy as np

from ..runtime.arrays import writable
from ..runtime.dispatch import locate
from ..runtime.executor import Array, Executor, Place
from ..runtime.snippet import Reduction
from .arguments import INT32, INT64, index_array

_PARTIAL_RESULTS = 16384  # enough blocks for the first pass, little work for the second
_STREAMS = 4  # loads that a thread has in flight



def _longest_of(lengths: list[str]) -> str:
    # Unsigned, a negative length beats every other, so a bad indptr shows in the result.
    first, *rest = (f"(unsigned long long)({length})" for length in lengths)
    for other in rest:
        first = f"max({first}, {other})"
    return first


MANY_BLOCKS = Reduction(
    "ell_width_blocks",
    ", ".join(f"I start{i}, I stop{i}" for i in range(_STREAMS)),
    "int64 longest",
    _longest_of([f"(long long)stop{i} - start{i}" for i in range(_STREAMS)]),
    "max(a, b)", "longest = a", "unsigned long long", "0",
)  # fmt: skip
ONE_BLOCK = Reduction(
    "ell_width_final",
    "int64 longest, I start, I stop",
    "W width",
    _longest_of(["longest", "(long long)stop - start"]),
    "max(a, b)", "width = (long long)a < 0 ? -1 : (long long)a", "unsigned long long", "0",
)  # fmt: skip


def ell_width(indptr: Any, *, out: Array | None = None) -> Any:
    """The length of the longest row, or 0 if there are no rows.

    Returns an int. Given a 0-d int32 or int64 `out`, writes to it and returns it without waiting
    for the device; an `indptr` that decreases then gives -1 instead of a ValueError.
    """
    place, _ = locate("indptr", indptr) if out is None else locate("out", out)
    with place.scope():
        indptr = index_array(place, "out", "indptr", indptr)
        if indptr.size == 0:
            raise ValueError("indptr must have one item more than there are rows; it is empty")
        if out is None:
            return longest_row(place, indptr)
        writable(place, "indptr", "out", out, indptr=indptr)
        if out.shape != ():
            raise ValueError(f"out must be 0-d; got shape {out.shape}")
        if out.dtype not in (INT32, INT64):
            raise TypeError(f"out must be int32 or int64; got {out.dtype}")
        _reduce(place, indptr, out)
    return out


def longest_row(place: Place, indptr: Array) -> int:
    """Waits for the device, and refuses an `indptr` that decreases."""
    result = place.empty((), INT64)
    _reduce(place, indptr, result)
    if (width := int(result)) < 0:
        row = int((indptr[1:] < indptr[:-1]).argmax())
        raise ValueError(
            f"indptr must not decrease, but goes from {int(indptr[row])} to "
            f"{int(indptr[row + 1])} at row {row}"
        )
    return width


def _reduce(place: Place, indptr: Array, out: Array) -> None:
    rows = indptr.size - 1
    if rows == 0 or not isinstance(place, Executor):
        lengths = np.diff(indptr.astype(INT64)) if rows else np.zeros(1, INT64)
        out.fill(-1 if lengths.min() < 0 else lengths.max())
        return
    # A row counted twice does no harm, so the streams may overlap, and the second pass takes the
    # rows that do not fill a last line of the first.
    width = min(rows, _PARTIAL_RESULTS)
    lines = rows // width
    depth = -(-lines // _STREAMS)
    starts = indptr[: lines * width].reshape(lines, width)
    stops = indptr[1 : lines * width + 1].reshape(lines, width)
    firsts = [min(stream * depth, lines - depth) for stream in range(_STREAMS)]
    streams = [ends[first : first + depth] for first in firsts for ends in (starts, stops)]
    longest = place.empty(width, INT64)
    place.reduce(MANY_BLOCKS, *streams, longest)
    place.reduce(ONE_BLOCK, longest, indptr[-width - 1 : -1], indptr[-width:], out)
