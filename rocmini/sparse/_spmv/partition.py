"""Shares the entries and rows of a CSR matrix among blocks. Depends on the structure alone."""

import functools
from typing import NamedTuple

import numpy as np

from rocmini.runtime.declarations import I64, Struct
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.snippet import Elementwise
from rocmini.sparse._primitives.arguments import INT64
from rocmini.sparse._primitives.pattern import expanded, offsets
from rocmini.sparse._primitives.sorting import sorting_order

_ROWS_PER_THREAD = 16  # a window with more rows, mostly empty ones, is shared by several blocks

PACK_ROW_STARTS = Elementwise(
    "csr_pack_row_starts",
    "raw bool is_start, int64 threads, int64 chunk, int64 step",
    "uint16 bits",
    """
    const long long first = i / threads * step + i % threads * chunk;
    bits = 0;
    for (int k = 0; k < chunk; k++) bits |= is_start[first + k] << k
    """,
)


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
    helped: Array  # block i < windows has window i; these are the windows of the other blocks
    row_starts: Array  # a bit for each entry of each window
    windows: int
    step: int  # entries from the start of one window to the next
    cut_rows: Array  # a `CutRow` for each row that crosses windows


def window_starts(entries: int, longest_row: int, size: int) -> range:
    # If every row is short, windows overlap by enough that each row lies wholly in one of them.
    overlap = ceil_div(longest_row, 8) * 8 if longest_row <= size // 32 else 0
    return range(0, max(1, entries - overlap), size - overlap)


def partition(
    executor: Executor, indptr: Array, entries: int, longest_row: int, threads: int, chunk: int
) -> Partition:
    xp, size = executor.xp, threads * chunk
    starts = window_starts(entries, longest_row, size)
    windows, step, overlap = len(starts), starts.step, size - starts.step

    is_start = xp.zeros(windows * step + overlap + 1, bool)
    is_start[indptr] = True
    row_starts = executor.empty(windows * threads, np.uint16)
    executor.elementwise(
        PACK_ROW_STARTS, is_start, *map(np.int64, (threads, chunk, step)), row_starts
    )

    # A row belongs to the first window that holds its last entry.
    numbers = xp.arange(windows, dtype=INT64)
    limits = xp.minimum(numbers * step + size, entries)
    end_rows = xp.searchsorted(indptr[1:], limits.astype(indptr.dtype), side="right")
    first_rows = xp.concatenate([xp.zeros(1, INT64), end_rows[:-1]])
    cut = xp.flatnonzero((first_rows < end_rows) & (indptr[first_rows] < numbers * step))
    first_carries = indptr[first_rows[cut]].astype(INT64) // step
    cut_rows = CUT_ROW.table(
        xp, row=first_rows[cut], first_carry=first_carries, carries=cut - first_carries
    )
    if not overlap:
        end_rows = end_rows + (indptr[end_rows] < limits)  # the row that leaves a carry

    most = threads * _ROWS_PER_THREAD
    helpers = offsets(executor, xp.maximum(end_rows - first_rows - 1, 0) // most, INT64)[1:]
    helper = xp.arange(int(helpers[-1]), dtype=INT64)
    helped = xp.searchsorted(helpers, helper, side="right")
    window = xp.concatenate([numbers, helped])
    firsts = first_rows[window] + most * xp.concatenate([0 * numbers, helpers[helped] - helper])
    ends = xp.minimum(firsts + most, end_rows[window])
    tasks = task_struct(indptr.dtype).table(xp, first=firsts, end=ends)
    executor.synchronize()  # other streams may use the tables at once
    return Partition(tasks, helped, row_starts, windows, step, cut_rows)


class Pieces(NamedTuple):
    """For products with a block: rows cut short, so that a group of lanes can take each piece."""

    pieces: Array  # of `Piece`s
    counts: Array
    cut_rows: Array  # as in `Partition`


def pieces(executor: Executor, indptr: Array, size: int, window: int) -> Pieces:
    xp, lengths = executor.xp, indptr[1:] - indptr[:-1]
    carries = xp.maximum(lengths - 1, 0) // size
    edges = offsets(executor, carries + 1, INT64)
    number = xp.arange(int(edges[-1]))
    row = expanded(executor, edges, number.size)
    done = (number - edges[row]) * size
    counts = xp.minimum(lengths[row] - done, size)
    table = piece_struct(indptr.dtype).table(
        xp, first_entry=indptr[row] + done, row=xp.where(done > 0, row - number, row)
    )
    # A wave takes as long as its longest piece, so like ones go together, though not far.
    keys = number // window * (size + 1) + (size - counts)
    order = sorting_order(executor, keys, ceil_div(number.size, window) * (size + 1))
    cut = xp.flatnonzero(carries)
    found = Pieces(
        xp.ascontiguousarray(table[order]),
        counts.astype(np.uint8)[order],
        CUT_ROW.table(xp, row=cut, first_carry=edges[cut] - cut, carries=carries[cut]),
    )
    executor.synchronize()  # other streams may use the tables at once
    return found
