"""Plans and launches `y = alpha * A @ x + beta * y`."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..runtime.executor import Array, Executor
from ..runtime.integers import ceil_div
from ..runtime.snippet import Elementwise
from ..runtime.spec import Kernel
from .arguments import INT64

_THREADS = 256
_TILE_ENTRIES = 2048
_RESIDENT = 1
_PAD = True
_STREAM = True
_ROW_SHIFT = 2  # four rows weigh as much as one entry, so that empty rows are shared out too

# Boundary i is i * step along the path through rows and entries. One that falls near the start of a
# row moves back to it: short rows are never cut.
FIND_BOUNDARIES = Elementwise(
    "csr_find_boundaries",
    "raw I indptr, int64 rows, int64 step, int64 slack",
    "I row, I entry",
    f"""
    const long long distance = i * step;
    long long low = 0, high = i ? rows : 0;
    while (low < high) {{
        const long long middle = (low + high + 1) / 2;
        if (indptr[middle] + (middle >> {_ROW_SHIFT}) <= distance) low = middle;
        else high = middle - 1;
    }}
    const long long reached = distance - (low >> {_ROW_SHIFT});
    row = low;
    entry = low == rows || reached - indptr[low] <= slack ? indptr[low] : reached
    """,
)


class Types(NamedTuple):
    value: np.dtype
    index: np.dtype
    sum: np.dtype  # also x's
    out: np.dtype

    def constants(self) -> dict[str, Any]:
        # A real matrix stays real beside a complex x: half the multiplications, and no 0 × inf.
        real = self.sum.kind == "c" and self.value.kind != "c"
        coefficient = np.dtype(self.sum.char.lower()) if real else self.sum
        return {"Value": self.value, "Index": self.index, "Sum": self.sum, "Out": self.out,
                "Coefficient": coefficient}  # fmt: skip


class Update(NamedTuple):
    """The vectors and scalars of one product, with x and the scalars in the type of the sums."""

    x: Array
    y: Array
    alpha: Any
    beta: Any

    def kernel_arguments(self) -> tuple[Any, ...]:
        """Both strides, then each scalar as (pointer, value)."""
        x, y, alpha, beta = self
        return (
            x.strides[0] // x.itemsize, y.strides[0] // y.itemsize,
            *((None, alpha) if isinstance(alpha, np.generic) else (alpha, x.dtype.type(0))),
            *((None, beta) if isinstance(beta, np.generic) else (beta, x.dtype.type(0))),
        )  # fmt: skip


def _tile_entries(sum_bytes: int) -> int:
    return _TILE_ENTRIES if sum_bytes <= 8 else _TILE_ENTRIES // 2


@functools.cache
def plan_csr(types: Types, unit_stride: bool, wave: int) -> Kernel:
    tile, period = _tile_entries(types.sum.itemsize), 128 // max(4, types.sum.itemsize)
    return Kernel.of(
        f"csr_product_{types.sum.name}", "sparse/kernels/csr_product.cu",
        threads=_THREADS, lds_bytes=(tile + tile // period) * types.sum.itemsize,
        WAVE=wave, TILE=tile, PAD_PERIOD=period if _PAD else 0, UNIT_STRIDE=unit_stride, RESIDENT=_RESIDENT, STREAM=_STREAM,
        **types.constants(),
    )  # fmt: skip


@functools.cache
def plan_carries(types: Types, wave: int) -> Kernel:
    return Kernel.of(
        f"csr_carries_{types.sum.name}", "sparse/kernels/csr_carries.cu",
        threads=_THREADS, WAVE=wave, Sum=types.sum, Out=types.out,
    )  # fmt: skip


@functools.cache
def plan_ell(types: Types) -> Kernel:
    return Kernel.of(
        f"ell_product_{types.sum.name}", "sparse/kernels/ell_product.cu",
        threads=_THREADS, **types.constants(),
    )  # fmt: skip


class Partition(NamedTuple):
    boundaries: Array  # (row, entry) where each block starts, and where the last one ends
    cut_rows: Array  # (row, first carry, carries) for each row that crosses blocks


class CsrStructure:
    """Checked, contiguous `indices` and `indptr` of one dtype, and how blocks share them."""

    def __init__(self, indices: Array, indptr: Array, entries: int, longest_row: int) -> None:
        self.indices, self.indptr = indices, indptr
        self.entries, self.longest_row = entries, longest_row
        self.rows = indptr.size - 1
        self._partitions: dict[int, Partition] = {}

    def multiply(self, executor: Executor, data: Array, update: Update) -> None:
        x, y = update.x, update.y
        types, wave = Types(data.dtype, self.indices.dtype, x.dtype, y.dtype), executor.target.wave
        tile = _tile_entries(x.itemsize)
        if tile not in self._partitions:
            self._partitions[tile] = self._partition(executor, tile)
        boundaries, cut_rows = self._partitions[tile]
        blocks, cuts = len(boundaries) - 1, len(cut_rows)
        carries = executor.empty(blocks, x.dtype) if cuts else None
        arguments = update.kernel_arguments()
        executor.launch(
            plan_csr(types, arguments[0] == 1, wave), blocks, data, x, y, carries, *arguments,
            self.indices, self.indptr, boundaries, self.rows,
        )  # fmt: skip
        if cuts:
            kernel = plan_carries(types, wave)
            executor.launch(
                kernel, ceil_div(cuts * wave, kernel.threads),
                carries, y, *arguments[1:4], cut_rows, cuts,
            )  # fmt: skip

    def _partition(self, executor: Executor, tile: int) -> Partition:
        xp = executor.xp
        slack = min(self.longest_row, tile // 16)
        step = tile - slack
        blocks = max(1, ceil_div(self.entries + (self.rows >> _ROW_SHIFT), step))
        boundaries = executor.empty((blocks + 1, 2), self.indptr.dtype)
        row, entry = boundaries[:, 0], boundaries[:, 1]
        numbers = map(np.int64, (self.rows, step, slack))
        executor.elementwise(FIND_BOUNDARIES, self.indptr, *numbers, row, entry)

        # The boundaries that cut one row are consecutive; the block before each leaves a carry.
        cut = xp.flatnonzero(entry > self.indptr[row])
        starts_row = xp.ones(cut.size + 1, bool)
        starts_row[1:-1] = row[cut[1:]] != row[cut[:-1]]
        edges = xp.flatnonzero(starts_row)
        first = cut[edges[:-1]]
        cut_rows = xp.stack([row[first].astype(INT64), first - 1, edges[1:] - edges[:-1]], axis=1)
        cut_rows = xp.ascontiguousarray(cut_rows)
        executor.synchronize()  # other streams may use the tables at once
        return Partition(boundaries, cut_rows)


def multiply_ell(executor: Executor, values: Array, columns: Array, update: Update) -> None:
    kernel = plan_ell(Types(values.dtype, columns.dtype, update.x.dtype, update.y.dtype))
    width, rows = values.shape
    executor.launch(
        kernel, executor.striding_grid(kernel, rows),
        values, update.x, update.y, *update.kernel_arguments(), columns, rows, width,
    )  # fmt: skip
