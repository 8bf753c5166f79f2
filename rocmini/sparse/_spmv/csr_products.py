"""Plans and launches the products of rows in CSR with a vector or a block.

For a vector, each thread block takes a fixed window of entries and finds the rows' totals by a
segmented sum. A row that crosses windows leaves partial sums, or carries, for a second kernel.

W. Liu and B. Vinter, "CSR5: an efficient storage format for cross-platform sparse matrix-vector
multiplication", arXiv:1503.05032, 2015.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.reductions import min_max
from rocmini.primitives.sort import count_distinct
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, U8, U16, Pointer, Repeated, Struct
from rocmini.runtime.executor import Array, Executor, Program
from rocmini.runtime.integers import ceil_div, ceil_power_of_two, floor_power_of_two
from rocmini.runtime.spec import Kernel, Scratch, Step
from rocmini.runtime.waiting import FIRST_CALL, before_waiting

from .narrowing import NarrowColumns, narrow_columns
from .partition import (
    CUT_ROW,
    partition,
    partition_kernels,
    piece_struct,
    pieces,
    task_struct,
    window_starts,
)
from .update import DENSE, SCALED, UPDATED, VECTORS, Launched, Update, Variant

_CARRY_THREADS = 256
_SCATTERED_THREADS = 512  # entries that use the same lines of x then find them in one L1 cache

BLOCK_THREADS = 128
PIECE = 128  # the maximum entries of a row that one group of lanes multiplies with a block
_SORTED_PIECES = 1024
_MAX_PROGRAMS = 64  # of one matrix; each width of a block needs its own


class CsrConfig(NamedTuple):
    """The index types and the window size that a CSR kernel is compiled for."""

    wide: np.dtype
    columns: np.dtype
    indptr: np.dtype
    threads: int  # of a window
    chunk: int  # entries for each of them: many loads in flight, and one scan for them all
    gathered: bool = False

    @classmethod
    def plain(cls, target: Target, index: np.dtype, gathered: bool = False) -> "CsrConfig":
        """Takes the longest chunks of doubles whose LDS still lets a compute unit fill up."""
        tuning = target.tuning
        room = target.unit_lds_bytes // (8 * tuning.unit_threads) - 1
        chunk = min(tuning.window_entries, room - 1 | 1)
        return cls(index, index, index, tuning.window_threads, chunk, gathered)

    @property
    def window(self) -> int:
        return self.threads * self.chunk


@functools.cache
def _windows_struct(config: CsrConfig) -> Struct:
    return Struct.of(
        "Matrix",
        columns=Pointer(config.columns),
        indptr=Pointer(config.indptr),  # its low 16 bits will do if no row is long
        order=Pointer(config.wide),  # if GATHERED, entry k has the value data[order[k]]
        high=Pointer(U16),
        bases=Pointer(I32),
        tasks=Pointer(task_struct(config.wide)),
        extra_windows=Pointer(I64),
        row_starts=Pointer(U16),
        entries=I64,
        windows=I64,
        step=I64,
    )


@functools.cache
def _pieces_struct(index: np.dtype) -> Struct:
    return Struct.of(
        "Matrix",
        columns=Pointer(index),
        order=Pointer(index),
        pieces=Pointer(piece_struct(index)),
        counts=Pointer(U8),
        groups=I64,
    )


def window_lds(config: CsrConfig, dtype: np.dtype) -> Struct:
    return Struct.of(
        "SumsFields",
        aligned_to=16,
        within_chunk=Repeated(dtype, config.window),  # since the row, or the chunk, started
        # To a chunk's end, since the row or the wave started.
        within_wave=Repeated(dtype, config.threads),
    )


def window_constants(variant: Variant, config: CsrConfig, target: Target) -> dict[str, Any]:
    is_light = variant.value.itemsize + variant.sum.itemsize <= 16
    return {
        "WAVE": target.wave,
        "CHUNK": config.chunk,
        "RESIDENT": ceil_div(target.tuning.unit_threads // (1 if is_light else 2), config.threads),
        "Index": config.wide,
        **variant.constants(),
    }


@functools.cache
def plan_vector(variant: Variant, config: CsrConfig, target: Target) -> Kernel:
    return Kernel.of(
        f"csr_product_{variant.sum.name}",
        "sparse/_spmv/kernels/csr_product.cu",
        threads=config.threads,
        declares=(DENSE, _windows_struct(config)),
        lds=window_lds(config, variant.sum),
        Column=config.columns,
        Pointer=config.indptr,
        GATHERED=config.gathered,
        NARROW=config.columns != config.wide,
        **window_constants(variant, config, target),
    )


def first_product_kernels(variant: Variant, config: CsrConfig, target: Target) -> list[Kernel]:
    """Those of a matrix's tables, and of its product with a vector."""
    return [plan_vector(variant, config, target), *partition_kernels(config.wide)]


def block_constants(
    variant: Variant, index: np.dtype, column_lanes: int, entry_lanes: int, target: Target
) -> dict[str, Any]:
    return {
        "COLUMN_LANES": column_lanes,
        "ENTRY_LANES": entry_lanes,
        "WAVE": target.wave,
        "IN_FLIGHT": target.tuning.piece_loads,
        "RESIDENT": 12 if variant.value.itemsize + index.itemsize <= 12 else 8,
        "Index": index,
        **variant.constants(),
    }


def block_grid(target: Target, packs: int, groups: int, mean: int) -> tuple[int, int, int, int]:
    """COLUMN_LANES, ENTRY_LANES, the blocks and the tiles of X, for pieces of `mean` entries."""
    column_lanes = min(ceil_power_of_two(packs), target.wave)
    # A narrow block leaves lanes free, and together they load the entries in fewer pieces.
    entry_lanes = floor_power_of_two(min(8 // column_lanes, mean // 4))
    tiles = ceil_div(packs, column_lanes)
    blocks = ceil_div(groups * column_lanes * entry_lanes, BLOCK_THREADS) * tiles
    return column_lanes, entry_lanes, blocks, tiles


@functools.cache
def plan_block(
    variant: Variant, config: CsrConfig, column_lanes: int, entry_lanes: int, target: Target
) -> Kernel:
    return Kernel.of(
        f"csr_block_product_{variant.sum.name}",
        "sparse/_spmv/kernels/csr_block_product.cu",
        threads=BLOCK_THREADS,
        declares=(DENSE, _pieces_struct(config.wide)),
        GATHERED=config.gathered,
        **block_constants(variant, config.wide, column_lanes, entry_lanes, target),
    )


@functools.cache
def plan_carries(dtype: np.dtype) -> Kernel:
    file = "sparse/_spmv/kernels/csr_carries.cu"
    return Kernel.of(
        f"csr_carries_{dtype.name}",
        file,
        threads=_CARRY_THREADS,
        declares=(DENSE, CUT_ROW),
        Sum=dtype,
    )


def carries_step(dtype: np.dtype, count: int, width: int, lanes: int, target: Target) -> Step:
    """Adds up the parts of `count` rows that were cut. Each sum gets more than `lanes` lanes."""
    lane_bits = min(lanes, target.wave - 1).bit_length()
    blocks, slots = ceil_div(count * width << lane_bits, _CARRY_THREADS), ("carries", "y", *SCALED)
    return Step(plan_carries(dtype), blocks, (*slots, "cut_rows"), (count, lane_bits))


class _WorkSplit(NamedTuple):
    """How the rows are divided among a kernel's threads."""

    matrix: np.void  # the kernel's `Matrix`
    tables: Any  # what that points to
    groups: int  # blocks for a vector; groups of lanes for a block
    carries: int
    cut_rows: Array
    max_carries: int  # of one row


class CsrRows:
    """Contiguous columns and `indptr`, and the tables for their products, built at first use.

    With `order`, entry k has the value `data[order[k]]`.
    """

    def __init__(
        self,
        target: Target,
        columns: Array,
        indptr: Array,
        entries: int,
        longest: int,
        order: Array | None = None,
    ) -> None:
        self._columns, self.indptr, self._order = columns, indptr, order
        self._entries, self._longest, self._pointers = entries, longest, indptr
        self.narrow: NarrowColumns | None = None
        self._config = CsrConfig.plain(target, indptr.dtype, order is not None)
        self._splits: dict[int, _WorkSplit] = {}  # by the rank of x
        self._programs: dict[tuple[Any, ...], tuple[Program, Array]] = {}

    def make_private(self, executor: Executor, dtype: np.dtype) -> None:
        """Before any product: copy the columns, in 16 bits if most of them fit."""
        large = self._config._replace(threads=_SCATTERED_THREADS)
        largest = window_lds(large, np.dtype(complex))  # whatever x turns out to be
        has_room = largest.dtype.itemsize <= executor.target.lds_bytes
        if has_room and dtype.itemsize <= 8 and self._is_scattered(executor, dtype, large.window):
            self._config = large
        window = self._config.window
        if self.indptr.dtype == I32 and self._entries:
            starts = self._window_starts(executor)
            stops = starts + executor.xp.minimum(self._entries - starts, window)
            narrow = narrow_columns(executor, self._columns, starts, stops)
            self.narrow = narrow if narrow.high.size < self._entries // 2 else None
        self._columns = self.narrow.low if self.narrow else self._columns.copy()
        if self._longest < 2**15 - window:
            self._pointers = self.indptr.astype(np.int16)
        self._config = self._config._replace(
            columns=self._columns.dtype, indptr=self._pointers.dtype
        )

    def _is_scattered(self, executor: Executor, dtype: np.dtype, large: int) -> bool:
        """Whether a window reads a sector of x for every few entries, and a large one far fewer."""
        xp, small = executor.xp, self._config.window
        if self._entries < 4 * large * executor.target.compute_units:
            return False
        starts = xp.arange(16) * ((self._entries - large) // 16)
        sample = self._columns[starts[:, None] + xp.arange(large)].ravel()
        sample //= executor.target.sector_bytes // dtype.itemsize
        bound = min_max(executor, sample)[1] + 1

        def sectors(size: int) -> int:
            keys = xp.arange(sample.size) // size * bound + sample
            return count_distinct(executor, keys, sample.size // size * bound)

        return sectors(small) > max(0.5 * sample.size, 1.3 * sectors(large))

    def _window_starts(self, executor: Executor) -> Array:
        starts = window_starts(self._entries, self._longest, self._config.window)
        return executor.xp.arange(starts.start, starts.stop, starts.step, dtype=I32)

    def wide_columns(self, executor: Executor) -> Array:
        narrow = self.narrow
        return narrow.widen(executor, self._window_starts(executor)) if narrow else self._columns

    @property
    def nbytes(self) -> int:
        arrays = *(self.narrow or [self._columns]), self.indptr, self._pointers
        for_blocks = self._splits[2].tables if 2 in self._splits else ()
        return sum({id(a): a.nbytes for a in (*arrays, *for_blocks) if a is not None}.values())

    def multiply(self, executor: Executor, data: Array, update: Update) -> Launched:
        variant, slots = update.prepare(executor, data)
        if (found := self._programs.get(key := (executor, variant, update.x.shape[1:]))) is None:
            if update.x.ndim == 1:
                executor.compile_ahead(first_product_kernels, variant, self._config)
            split = self._splits.get(update.x.ndim) or self._split_work(executor, update.x.ndim)
            steps = self._plan(split, variant, key[2], executor.target)
            if len(self._programs) >= _MAX_PROGRAMS:
                self._programs.clear()
            found = self._programs[key] = executor.bind(steps), split.cut_rows
        program, slots["cut_rows"] = found
        return update.run(executor, program, variant, slots)

    def _plan(
        self, split: _WorkSplit, variant: Variant, columns: tuple[int, ...], target: Target
    ) -> list[Step]:
        """`columns` is empty for a vector."""
        matrix, _, groups, carry_count, cut_rows, max_carries = split
        (width,), slots = columns or (1,), (*VECTORS, "carries" if carry_count else None)
        scratch = (Scratch("carries", carry_count * width, variant.sum),) if carry_count else ()
        if columns:
            packs, mean = width // variant.pack, self._entries // groups
            column_lanes, entry_lanes, blocks, tiles = block_grid(target, packs, groups, mean)
            kernel = plan_block(variant, self._config, column_lanes, entry_lanes, target)
            step = Step(kernel, blocks, (*slots, *UPDATED), (matrix, tiles), scratch)
        else:
            kernel = plan_vector(variant, self._config, target)
            step = Step(kernel, groups, (*slots, variant.dot_slot, *UPDATED), (matrix,), scratch)
        count = len(cut_rows) if carry_count else 0
        return [step, carries_step(variant.sum, count, width, max_carries // 8, target)]

    def _split_work(self, executor: Executor, rank: int) -> _WorkSplit:
        before_waiting(FIRST_CALL)
        split = self._by_windows(executor) if rank == 1 else self._by_pieces(executor)
        return self._splits.setdefault(rank, split)  # another thread's may be in use

    def _by_windows(self, executor: Executor) -> _WorkSplit:
        threads, chunk = self._config.threads, self._config.chunk
        tables = partition(executor, self.indptr, self._entries, self._longest, threads, chunk)
        tasks, extra_windows, row_starts, windows, step, cut_rows = tables
        high, bases = self.narrow[1:] if self.narrow else (None, None)
        matrix = executor.packed(
            _windows_struct(self._config),
            columns=self._columns,
            indptr=self._pointers,
            order=self._order,
            high=high,
            bases=bases,
            tasks=tasks,
            extra_windows=extra_windows,
            row_starts=row_starts,
            entries=self._entries,
            windows=windows,
            step=step,
        )
        carries = windows if len(cut_rows) else 0
        return _WorkSplit(matrix, tables, len(tasks), carries, cut_rows, self._longest // step)

    def _by_pieces(self, executor: Executor) -> _WorkSplit:
        columns = self.wide_columns(executor)
        table, counts, cut_rows = pieces(executor, self.indptr, PIECE, _SORTED_PIECES)
        arrays = {"columns": columns, "order": self._order, "pieces": table, "counts": counts}
        matrix = executor.packed(_pieces_struct(self._config.wide), **arrays, groups=len(table))
        carries = len(table) - (len(self.indptr) - 1)
        tables = tuple(arrays.values())
        return _WorkSplit(matrix, tables, len(table), carries, cut_rows, self._longest // PIECE)
