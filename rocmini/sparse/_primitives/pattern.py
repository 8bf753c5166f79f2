"""Computations on where a matrix's entries lie, whatever their values."""

import functools

import numpy as np

from rocmini.runtime.arrays import check_size
from rocmini.runtime.executor import Array, Executor, Place
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.snippet import Elementwise
from rocmini.runtime.spec import Kernel

from .arguments import index_dtype

_THREADS = 128
_SPAN = 2048  # the fewest counts that a wave totals
_TILE = 4096  # entries whose rows a block finds
_MOST_SPANS = 4096  # each wave adds up the sums of all the spans before its own


def search(result: str, array: str, low: str, high: str, passed: str, index: str = "I") -> str:
    """Snippet text: `result` becomes the first position in a rising range that is not `passed`."""
    return f"""
    {index} {result} = {low};
    for ({index} untried = {high} - {result}; untried > 0;) {{
        const {index} skipped = untried >> 1;
        const bool onward = {array}[{result} + skipped] {passed};
        {result} += onward ? skipped + 1 : 0;
        untried = onward ? untried - skipped - 1 : skipped;
    }}"""


# Neighbouring threads take the same path until its last steps, so the search stays in cache.
FIND_ROW = search("row", "indptr", "1", "rows", "<= (I)i") + "row--;"

FIND_STARTS = Elementwise(
    "find_starts",
    "raw I row, int64 entries",
    "I start",
    search("at", "row", "0", "entries", "< (I)i") + "start = at",
)
MARK_LEADERS = Elementwise(
    "mark_leaders",
    "raw I row, raw J column",
    "bool leads",
    "leads = i == 0 || row[i] != row[i - 1] || column[i] != column[i - 1]",
)
KEEP_LEADERS = Elementwise(
    "keep_leaders",
    "bool leads, raw I row, raw J column, raw W ranks, int64 entries",
    "raw W edges, raw I rows, raw J columns",
    """
    const W rank = ranks[i];
    if (leads) edges[rank] = i, rows[rank] = row[i], columns[rank] = column[i];
    if (i == entries - 1) edges[ranks[entries]] = entries
    """,
)
FIND_ENTRIES = Elementwise(
    "find_entries",
    "int64 row, int64 column, raw I indptr, raw I indices",
    "int64 position",
    f"""
    const I stop = indptr[row + 1];
    {search("at", "indices", "indptr[row]", "stop", "< column")}
    position = at < stop && indices[at] == column ? at : -1
    """,
)


@functools.cache
def plan_offsets(total: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"offsets_{total.name}",
        "sparse/_primitives/kernels/offsets.cu",
        threads=_THREADS,
        WAVE=wave,
        Total=total,
    )


def offsets(place: Place, counts: Array, dtype: np.dtype) -> Array:
    """0, then the running totals of flags or indices. CuPy's cumsum would copy them first."""
    if not isinstance(place, Executor) or not counts.size:
        totals = place.xp.zeros(counts.size + 1, dtype)
        if counts.size:
            np.cumsum(counts, dtype=dtype, out=totals[1:])
        return totals
    counts, wave = place.xp.ascontiguousarray(counts), place.target.wave
    span = _SPAN * ceil_div(counts.size, _SPAN * _MOST_SPANS)
    spans, kernel = ceil_div(counts.size, span), plan_offsets(dtype, wave)
    blocks, sums = ceil_div(spans * wave, _THREADS), None
    given = counts, counts.itemsize, counts.size, span
    if spans > 1:
        sums = place.empty(spans, dtype)
        place.launch(kernel, blocks, *given, sums, None)
    totals = place.empty(counts.size + 1, dtype)
    place.launch(kernel, blocks, *given, sums, totals)
    return totals


@functools.cache
def plan_expansion(index: np.dtype) -> Kernel:
    file, lds_bytes = "sparse/_primitives/kernels/expand_rows.cu", 2 * index.itemsize
    return Kernel.of(
        "expand_rows", file, threads=_THREADS, lds_bytes=lds_bytes, TILE=_TILE, Index=index
    )


def expanded(place: Place, indptr: Array, entries: int) -> Array:
    """The row of each entry; for CSC, its column. It has the dtype of `indptr`, if that fits."""
    rows = indptr.size - 1
    dtype = index_dtype(rows, indptr)
    if not isinstance(place, Executor):
        return np.repeat(np.arange(rows, dtype=dtype), np.diff(indptr))[:entries]
    row, indptr = place.empty(entries, dtype), place.xp.ascontiguousarray(indptr, dtype)
    place.launch(plan_expansion(dtype), ceil_div(entries, _TILE), indptr, rows, entries, row)
    return row


def joined_ranges(place: Place, starts: Array, stops: Array) -> tuple[Array, Array]:
    """For ranges laid end to end: their `indptr`, and the position that each item comes from."""
    xp, edges = place.xp, offsets(place, stops - starts, starts.dtype)
    count = int(edges[-1])
    shifts = (starts - edges[:-1])[expanded(place, edges, count)]
    return edges, xp.arange(count, dtype=starts.dtype) + shifts


def is_mostly_empty(rows: int, entries: int) -> bool:
    """Whether an item for each row would cost far more than the entries do."""
    return rows > 2**20 + 4 * entries


def row_pointers(place: Place, row: Array, rows: int) -> Array:
    """The `indptr` of entries that are sorted by row."""
    check_size("the row pointers", (rows + 1,))
    xp, dtype = place.xp, index_dtype(max(rows, row.size))
    if not row.size:
        return xp.zeros(rows + 1, dtype)
    if isinstance(place, Executor):
        indptr = place.empty(rows + 1, dtype)
        place.elementwise(FIND_STARTS, row.astype(dtype, copy=False), np.int64(row.size), indptr)
        return indptr
    if is_mostly_empty(rows, row.size):  # a search would take four times the result's memory
        edges = run_edges(place, row)
        gaps = np.diff(row[edges[:-1]], prepend=-1, append=rows)
        return np.repeat(edges.astype(dtype), gaps)
    wanted = np.arange(rows + 1, dtype=dtype)
    return np.searchsorted(row.astype(dtype, copy=False), wanted).astype(dtype, copy=False)


def run_edges(place: Place, *keys: Array) -> Array:
    """Where each run of equal keys starts, then their number."""
    xp = place.xp
    is_edge = xp.ones(keys[0].size + 1, bool)
    xp.not_equal(keys[0][1:], keys[0][:-1], out=is_edge[1:-1])
    for key in keys[1:]:
        is_edge[1:-1] |= key[1:] != key[:-1]
    return xp.flatnonzero(is_edge)


def distinct_pairs(place: Place, row: Array, column: Array, index: np.dtype) -> list[Array] | None:
    """The `run_edges` of sorted pairs, and each run's row and column. None if none repeats."""
    if not isinstance(place, Executor) or not row.size:
        edges = run_edges(place, row, column).astype(index, copy=False)
        return None if edges.size > row.size else [edges, row[edges[:-1]], column[edges[:-1]]]
    place.elementwise(MARK_LEADERS, row, column, leads := place.empty(row.size, bool))
    if (count := int((ranks := offsets(place, leads, index))[-1])) == row.size:
        return None
    kept = [place.empty(count + 1, index), *(place.empty(count, a.dtype) for a in (row, column))]
    place.elementwise(KEEP_LEADERS, leads, row, column, ranks, np.int64(row.size), *kept)
    return kept


def positions(place: Place, indices: Array, indptr: Array, row: Array, column: Array) -> Array:
    """Where canonical CSR arrays store each (row, column), or -1."""
    row, column = row.astype(np.int64, copy=False), column.astype(np.int64, copy=False)
    if not indices.size:
        return place.xp.full(row.size, -1, np.int64)
    if isinstance(place, Executor):
        found = place.empty(row.size, np.int64)
        place.elementwise(FIND_ENTRIES, row, column, indptr, indices, found)
        return found
    low, stop = indptr[row].astype(np.int64), indptr[row + 1]
    for bit in reversed(range(int((stop - low).max(initial=0)).bit_length())):
        probe = low + (1 << bit) - 1
        low += ((probe < stop) & (indices.take(probe, mode="clip") < column)) << bit
    return np.where((low < stop) & (indices.take(low, mode="clip") == column), low, -1)
