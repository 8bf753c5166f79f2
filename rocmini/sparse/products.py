"""Plans and launches `y = alpha * A @ x + beta * y`."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..runtime.executor import Array, Executor
from ..runtime.integers import ceil_div
from ..runtime.spec import Kernel
from .partition import Partition, partition
from .pattern import expanded, grouped
from .row_lengths import checked_rows

_THREADS = 256
_CSR_THREADS = 128
_CHUNK = 15  # entries for each thread: many loads in flight, and one scan for them all
_PLAIN = (1, 1, None, 1, None, 0)  # the kernel arguments of `A @ x` on contiguous vectors


class Types(NamedTuple):
    value: np.dtype
    indices: np.dtype
    sum: np.dtype  # also of x and y

    def constants(self) -> dict[str, Any]:
        # A real matrix stays real beside a complex x: half the multiplications, and no 0 × inf.
        real = self.sum.kind == "c" and self.value.kind != "c"
        coefficient = np.dtype(self.sum.char.lower()) if real else self.sum
        return {
            "Value": self.value,
            "Index": self.indices,
            "Sum": self.sum,
            "Coefficient": coefficient,
        }


class View(NamedTuple):
    """How a product takes the stored matrix."""

    transposed: bool = False
    conjugated: bool = False


AS_STORED = View()


class Update(NamedTuple):
    """The vectors or blocks and the scalars of one product, all in the type of the sums."""

    x: Array
    y: Array
    alpha: Any
    beta: Any
    view: View = AS_STORED

    def transposed(self) -> "Update":
        """The same product, for a matrix that stores the transpose."""
        x, y, alpha, beta, (transposed, conjugated) = self
        return Update(x, y, alpha, beta, View(not transposed, conjugated))

    def columns(self) -> list["Update"]:
        return [self._replace(x=x, y=y) for x, y in zip(self.x.T, self.y.T)]

    def kernel_arguments(self) -> tuple[Any, ...]:
        """Both strides, then each scalar as (pointer, value)."""
        x, y, alpha, beta, _ = self
        return (
            x.strides[0] // x.itemsize,
            y.strides[0] // y.itemsize,
            *((None, alpha) if isinstance(alpha, np.generic) else (alpha, x.dtype.type(0))),
            *((None, beta) if isinstance(beta, np.generic) else (beta, x.dtype.type(0))),
        )


@functools.cache
def plan_csr(types: Types, plain: bool, wave: int) -> Kernel:
    return Kernel.of(
        f"csr_product_{types.sum.name}",
        "sparse/kernels/csr_product.cu",
        threads=_CSR_THREADS,
        lds_bytes=_CSR_THREADS * (_CHUNK + 1) * types.sum.itemsize,
        WAVE=wave,
        CHUNK=_CHUNK,
        PLAIN=plain,
        RESIDENT=6 if types.value.itemsize + types.sum.itemsize <= 16 else 3,
        **types.constants(),
    )


@functools.cache
def plan_carries(types: Types) -> Kernel:
    return Kernel.of(
        f"csr_carries_{types.sum.name}",
        "sparse/kernels/csr_carries.cu",
        threads=_THREADS,
        Sum=types.sum,
    )


@functools.cache
def plan_ell(types: Types) -> Kernel:
    return Kernel.of(
        f"ell_product_{types.sum.name}",
        "sparse/kernels/ell_product.cu",
        threads=_THREADS,
        **types.constants(),
    )


class CsrStructure:
    """Checked, contiguous `indices` and `indptr` of one dtype, and how blocks share them."""

    def __init__(
        self, indices: Array, indptr: Array, columns: int, entries: int, longest_row: int | None
    ) -> None:
        """`longest_row` is measured at the first product if it is not known."""
        self.indices, self.indptr, self.columns = indices, indptr, columns
        self.entries, self.longest_row = entries, longest_row
        self._partition: Partition | None = None

    def multiply(self, executor: Executor, data: Array, update: Update) -> None:
        x, y = update.x, update.y
        if update.view.transposed:
            row = expanded(executor, self.indptr, self.entries)
            return _multiply_transposed(executor, data, row, self.indices[: self.entries], update)
        if x.ndim == 2:
            for column in update.columns():
                self.multiply(executor, data, column)
            return
        data = data.conj() if update.view.conjugated and data.dtype.kind == "c" else data
        if self.longest_row is None:
            self.longest_row = checked_rows(executor, self.indptr, self.entries).longest
        types, wave = Types(data.dtype, self.indices.dtype, x.dtype), executor.target.wave
        if self._partition is None:
            self._partition = partition(
                executor, self.indptr, self.entries, self.longest_row, _CSR_THREADS, _CHUNK
            )
        tasks, helped, row_starts, windows, step, cut_rows = self._partition
        cuts, arguments = len(cut_rows), update.kernel_arguments()
        carries = executor.empty(windows, x.dtype) if cuts else None
        plain = arguments[2] is arguments[4] is None and arguments == _PLAIN
        executor.launch(
            plan_csr(types, plain, wave),
            len(tasks),
            data,
            x,
            y,
            carries,
            *arguments,
            self.indices,
            self.indptr,
            tasks,
            helped,
            row_starts,
            self.entries,
            windows,
            step,
        )
        if cuts:
            lane_bits = min(self.longest_row // (8 * step), wave - 1).bit_length()
            executor.launch(
                plan_carries(types),
                ceil_div(cuts << lane_bits, _THREADS),
                carries,
                y,
                *arguments[1:4],
                cut_rows,
                cuts,
                lane_bits,
            )


class EllStructure:
    """Checked, contiguous `indices` of shape (width, rows)."""

    def __init__(self, indices: Array, columns: int) -> None:
        self.indices, self.columns = indices, columns

    def multiply(self, executor: Executor, data: Array, update: Update) -> None:
        if update.view.transposed:
            slot, row = executor.xp.nonzero(self.indices >= 0)
            return _multiply_transposed(
                executor, data[slot, row], row, self.indices[slot, row], update
            )
        if update.x.ndim == 2:
            for column in update.columns():
                self.multiply(executor, data, column)
            return
        data = data.conj() if update.view.conjugated and data.dtype.kind == "c" else data
        kernel = plan_ell(Types(data.dtype, self.indices.dtype, update.x.dtype))
        width, rows = data.shape
        executor.launch(
            kernel,
            executor.striding_grid(kernel, rows),
            data,
            update.x,
            update.y,
            *update.kernel_arguments(),
            self.indices,
            rows,
            width,
        )


def _multiply_transposed(
    executor: Executor, data: Array, row: Array, column: Array, update: Update
) -> None:
    order, indptr = grouped(executor, column, len(update.y))
    structure = CsrStructure(row[order], indptr.astype(row.dtype), len(update.x), row.size, None)
    structure.multiply(executor, data[order], update.transposed())
