"""Divides the entries and rows of a CSR matrix among thread blocks, by its pattern alone."""

import functools
from typing import NamedTuple

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.map import Map, search
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.sort import radix_argsort
from rocmini.runtime.declarations import I64, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel

_ROWS_PER_THREAD = 16  # a window with more rows, mostly empty ones, is shared by several blocks

PACK_ROW_STARTS = Map(
    "csr_pack_row_starts",
    "raw I indptr, int64 pointers, int64 threads, int64 chunk, int64 step",
    "uint16 bits",
    f"""
    const long long first = i / threads * step + i % threads * chunk;
    {search("row", "indptr", "0", "pointers", "< first", "long long")}
    for (bits = 0; row < pointers && indptr[row] < first + chunk;) {{
        const long long start = indptr[row++];
        bits |= 1 << (start - first);
        if (row == pointers || indptr[row] > start) continue;
        {search("filled", "indptr", "row", "pointers", "<= start", "long long")}
        row = filled;
    }}
    """,
)
# A row belongs to the first window that holds its last entry. `counts` has 1 << 32 if the window's
# first row began before it, plus its further blocks, so that one running total serves both.
ROWS_OF_WINDOWS = Map(
    "csr_rows_of_windows",
    "raw I indptr, int64 pointers, int64 step, int64 width, int64 max_rows",
    "I first, I end, int64 counts",
    f"""
    const long long start = i * step, entries = indptr[pointers - 1];
    const long long limit = start + width < entries ? start + width : entries;
    {search("before", "indptr", "1", "pointers", "<= start - step + width", "long long")}
    {search("after", "indptr", "1", "pointers", "<= limit", "long long")}
    first = i ? before - 1 : 0, end = after - 1;
    counts = (long long)(first < end && indptr[first] < start) << 32;
    end += step == width && indptr[end] < limit;  // the row that leaves a carry
    counts += end > first ? (end - first - 1) / max_rows : 0
    """,
)
FILL_TASKS = Map(
    "csr_fill_tasks",
    "raw I indptr, raw I firsts, raw I ends, raw int64 totals, int64 windows, int64 step, "
    "int64 max_rows",
    "int64 window, I first, I end, raw int64 cut_rows",
    f"""
    const long long extra = i - windows, low = 1ll << 32, stop = extra < 0 ? 1 : windows + 1;
    {search("later", "totals", "1", "stop", "% low <= extra", "long long")}
    window = extra < 0 ? i : later - 1;
    const long long row =
        firsts[window] + (extra < 0 ? 0 : max_rows * (totals[later] % low - extra));
    first = row, end = row + max_rows < ends[window] ? row + max_rows : ends[window];
    if (extra < 0 && totals[i + 1] / low > totals[i] / low) {{
        const long long at = totals[i] / low * 3, carry = indptr[row] / step;
        cut_rows[at] = row, cut_rows[at + 1] = carry, cut_rows[at + 2] = i - carry;
    }}
    """,
)


def partition_kernels(index: np.dtype) -> list[Kernel]:
    """Those that every `partition` needs."""
    return [
        PACK_ROW_STARTS.kernel("pointers threads chunk step", I=index),
        ROWS_OF_WINDOWS.kernel("pointers step width max_rows", "first end", I=index),
    ]


CUT_ROW = Struct.of("CutRow", row=I64, first_carry=I64, carries=I64)


@functools.cache
def task_struct(index: np.dtype) -> Struct:
    return Struct.of("Rows", aligned_to=2 * index.itemsize, first=index, end=index)


@functools.cache
def piece_struct(index: np.dtype) -> Struct:
    """Every piece of a row but the first has ~(its carry) for its `row`."""
    return Struct.of("Piece", aligned_to=2 * index.itemsize, first_entry=index, row=index)


class Partition(NamedTuple):
    tasks: Array  # the `Rows` of each block
    extra_windows: Array  # block i < windows has window i; these are the other blocks' windows
    row_starts: Array  # a bit for each entry of each window
    windows: int
    step: int  # entries from the start of one window to the next
    cut_rows: Array  # a `CutRow` for each row that crosses windows


def window_starts(entries: int, longest_row: int, size: int) -> range:
    # If every row is short, windows overlap by enough that each row is wholly in one of them.
    overlap = ceil_div(longest_row, 8) * 8 if longest_row <= size // 32 else 0
    return range(0, max(1, entries - overlap), size - overlap)


def partition(
    executor: Executor, indptr: Array, entries: int, longest_row: int, threads: int, chunk: int
) -> Partition:
    size, max_rows = threads * chunk, threads * _ROWS_PER_THREAD
    starts = window_starts(entries, longest_row, size)
    windows, step = len(starts), starts.step

    row_starts = executor.empty(windows * threads, np.uint16)
    numbers = map(np.int64, (indptr.size, threads, chunk, step))
    PACK_ROW_STARTS(executor, indptr, *numbers, row_starts)
    tasks, counts = executor.empty((windows, 2), indptr.dtype), executor.empty(windows, I64)
    numbers = map(np.int64, (indptr.size, step, size, max_rows))
    extents = tasks[:, 0], tasks[:, 1]
    ROWS_OF_WINDOWS(executor, indptr, *numbers, *extents, counts)
    cuts = extras = 0
    if indptr.size > 4 * max_rows or longest_row > size - step:  # else no cuts or extra blocks
        cuts, extras = divmod(int((totals := exclusive_scan(executor, counts, I64))[-1]), 2**32)

    window = executor.empty(windows + extras, I64)
    cut_rows = executor.empty((cuts + 1, 3), I64)
    if cuts or extras:
        tasks = executor.empty((window.size, 2), indptr.dtype)
        given = indptr, *extents, totals, *map(np.int64, (windows, step, max_rows))
        FILL_TASKS(executor, *given, window, *tasks.T, cut_rows.reshape(-1))
    executor.synchronize()  # another stream may use the tables immediately
    return Partition(tasks, window[windows:], row_starts, windows, step, cut_rows[:cuts])


class Pieces(NamedTuple):
    """For products with a block: rows cut short, so that a group of lanes can take each piece."""

    pieces: Array  # of `Piece`s
    counts: Array
    cut_rows: Array  # as in `Partition`


def pieces(executor: Executor, indptr: Array, size: int, window: int) -> Pieces:
    xp, lengths = executor.xp, indptr[1:] - indptr[:-1]
    carries = xp.maximum(lengths - 1, 0) // size
    edges = exclusive_scan(executor, carries + 1, I64)
    number = xp.arange(int(edges[-1]))
    row = row_indices(executor, edges, number.size)
    done = (number - edges[row]) * size
    counts = xp.minimum(lengths[row] - done, size)
    table = piece_struct(indptr.dtype).table(
        xp, first_entry=indptr[row] + done, row=xp.where(done > 0, row - number, row)
    )
    # A wave takes as long as its longest piece, so pieces are sorted by length within windows.
    keys = number // window * (size + 1) + (size - counts)
    order = radix_argsort(executor, keys, ceil_div(number.size, window) * (size + 1))
    cut = xp.flatnonzero(carries)
    found = Pieces(
        xp.ascontiguousarray(table[order]),
        counts.astype(np.uint8)[order],
        CUT_ROW.table(xp, row=cut, first_carry=edges[cut] - cut, carries=carries[cut]),
    )
    executor.synchronize()  # another stream may use the tables immediately
    return found
