"""Plans and launches the products of rows in CSR with a vector or a block."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..runtime.executor import Array, Executor
from ..runtime.integers import ceil_div
from ..runtime.layout import by_value, divisor_words
from ..runtime.spec import Kernel
from .narrowing import Narrow
from .partition import partition, pieces, window_starts
from .update import Update, Variant

_THREADS = 256
_VECTOR_THREADS = 128
_CHUNK = 15  # entries for each thread: many loads in flight, and one scan for them all
WINDOW = _VECTOR_THREADS * _CHUNK
_PIECE = 256  # the most entries of a row that one group of lanes multiplies with a block
_IN_FLIGHT = 4


class Storage(NamedTuple):
    indices: np.dtype
    gathered: bool = False
    narrow: bool = False

    def constants(self) -> dict[str, Any]:
        return {
            "Index": self.indices,
            "Column": np.dtype(np.uint16) if self.narrow else self.indices,
            "GATHERED": self.gathered,
            "NARROW": self.narrow,
        }


@functools.cache
def plan_vector(variant: Variant, storage: Storage, wave: int) -> Kernel:
    sums = _VECTOR_THREADS * (_CHUNK + 1) * variant.sum.itemsize
    return Kernel.of(
        f"csr_product_{variant.sum.name}",
        "sparse/kernels/csr_product.cu",
        threads=_VECTOR_THREADS,
        lds_bytes=sums + 16 * _VECTOR_THREADS // wave,
        WAVE=wave,
        CHUNK=_CHUNK,
        RESIDENT=6 if variant.value.itemsize + variant.sum.itemsize <= 16 else 3,
        **variant.constants(),
        **storage.constants(),
    )


@functools.cache
def plan_block(variant: Variant, storage: Storage) -> Kernel:
    return Kernel.of(
        f"csr_block_product_{variant.sum.name}",
        "sparse/kernels/csr_block_product.cu",
        threads=_THREADS,
        PIECE=_PIECE,
        IN_FLIGHT=_IN_FLIGHT,
        **variant.constants(),
        **storage.constants(),
    )


@functools.cache
def plan_carries(dtype: np.dtype) -> Kernel:
    return Kernel.of(
        f"csr_carries_{dtype.name}", "sparse/kernels/csr_carries.cu", threads=_THREADS, Sum=dtype
    )


class _Sharing(NamedTuple):
    """How a kernel's threads share the rows."""

    matrix: np.void  # the kernel's `Matrix`
    tables: Any  # what that points to
    groups: int  # blocks for a vector; groups of lanes for a block
    carries: int
    cut_rows: Array
    most_carries: int  # of one row


class CsrRows:
    """Contiguous columns and `indptr`, and the tables for their products, built at first use.

    With `order`, entry k has the value `data[order[k]]`.
    """

    def __init__(
        self, columns: Any, indptr: Array, entries: int, longest: int, order: Array | None = None
    ) -> None:
        self.columns, self.indptr, self.order = columns, indptr, order
        self.entries, self.longest = entries, longest
        self._storage = Storage(indptr.dtype, order is not None, isinstance(columns, Narrow))
        self._sharings: dict[int, _Sharing] = {}  # by the rank of x

    def multiply(self, executor: Executor, data: Array, update: Update) -> None:
        x, y = update.x, update.y
        variant, arguments = update.prepared(executor, data)
        sharing = self._sharings.get(x.ndim) or self.sharing(executor, x.ndim)
        width, cuts = x.shape[1] if x.ndim == 2 else 1, len(sharing.cut_rows)
        carries = executor.empty(sharing.carries * width, x.dtype) if cuts else None
        if x.ndim == 1:
            kernel, blocks = (
                plan_vector(variant, self._storage, executor.target.wave),
                sharing.groups,
            )
            shares = update.new_dot_shares(executor, blocks) if variant.dots else None
            executor.launch(kernel, blocks, data, x, y, carries, shares, *arguments, sharing.matrix)
        else:
            tiles, across, behind = self._lanes(width // variant.pack)
            blocks = ceil_div(sharing.groups << across + behind, _THREADS) * tiles
            rest = *arguments, sharing.matrix, tiles, across, behind
            executor.launch(plan_block(variant, self._storage), blocks, data, x, y, carries, *rest)
        if cuts:
            lane_bits = min(sharing.most_carries // 8, executor.target.wave - 1).bit_length()
            blocks = ceil_div(cuts * width << lane_bits, _THREADS)
            rest = *arguments[:3], sharing.cut_rows, cuts, lane_bits
            executor.launch(plan_carries(x.dtype), blocks, carries, y, *rest)

    def _lanes(self, packs: int) -> tuple[int, int, int]:
        """Tiles of a block's columns; then, as logarithms, lanes across one and along a row."""
        across = min(packs - 1, 31).bit_length()
        mean = self.entries // max(1, len(self.indptr) - 1)
        behind = min(5 - across, (mean // (4 * _IN_FLIGHT)).bit_length())
        return ceil_div(packs, 1 << across), across, behind

    def sharing(self, executor: Executor, rank: int) -> _Sharing:
        stored = self.columns if self._storage.narrow else (self.columns, None, None)

        def addresses(*tables: Array) -> list[int]:
            arrays = stored[0], self.indptr, self.order, *stored[1:], *tables
            return [0 if array is None else executor.address(array) for array in arrays]

        if rank == 1:
            found = partition(
                executor, self.indptr, self.entries, self.longest, _VECTOR_THREADS, _CHUNK
            )
            tasks, helped, row_starts, windows, step, cut_rows = found
            matrix = by_value([*addresses(tasks, helped, row_starts), self.entries, windows, step])
            sharing = _Sharing(matrix, found, len(tasks), windows, cut_rows, self.longest // step)
        else:
            ranges, cut_rows = pieces(executor, self.indptr, self.longest, _PIECE)
            rows, starts = len(self.indptr) - 1, window_starts(self.entries, self.longest, WINDOW)
            sizes = rows, rows + len(ranges), len(starts) - 1, *divisor_words(starts.step)
            matrix = by_value([*addresses(ranges), *sizes])
            sharing = _Sharing(
                matrix, ranges, sizes[1], len(ranges), cut_rows, self.longest // _PIECE
            )
        # Of two threads that get here together, both must use the tables that are kept.
        return self._sharings.setdefault(rank, sharing)

    @property
    def nbytes(self) -> int:
        columns = self.columns if self._storage.narrow else (self.columns,)
        return sum(array.nbytes for array in (*columns, self.indptr))
