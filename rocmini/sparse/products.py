"""Plans and launches `y = alpha * A @ x + beta * y`."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..runtime.executor import Array, Executor
from ..runtime.integers import ceil_div
from ..runtime.spec import Kernel
from .partition import Partition, partition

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


class Update(NamedTuple):
    """The vectors and scalars of one product, all in the type of the sums."""

    x: Array
    y: Array
    alpha: Any
    beta: Any

    def kernel_arguments(self) -> tuple[Any, ...]:
        """Both strides, then each scalar as (pointer, value)."""
        x, y, alpha, beta = self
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

    def __init__(self, indices: Array, indptr: Array, entries: int, longest_row: int) -> None:
        self.indices, self.indptr = indices, indptr
        self.entries, self.longest_row = entries, longest_row
        self._partition: Partition | None = None

    def multiply(self, executor: Executor, data: Array, update: Update) -> None:
        x, y = update.x, update.y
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


def multiply_ell(executor: Executor, values: Array, columns: Array, update: Update) -> None:
    kernel = plan_ell(Types(values.dtype, columns.dtype, update.x.dtype))
    width, rows = values.shape
    executor.launch(
        kernel,
        executor.striding_grid(kernel, rows),
        values,
        update.x,
        update.y,
        *update.kernel_arguments(),
        columns,
        rows,
        width,
    )
