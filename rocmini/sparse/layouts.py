"""The layouts that `optimize()` chooses between, from the lengths of the rows."""

import functools
from typing import NamedTuple

import numpy as np

from ..runtime.executor import Array, Executor
from ..runtime.integers import ceil_div
from ..runtime.layout import by_value
from ..runtime.spec import Kernel
from .arguments import INT32
from .csr_products import WINDOW, CsrRows
from .ell_products import multiply_ell
from .narrowing import Narrow, narrowed
from .partition import window_starts
from .pattern import expanded
from .update import Update, one_and_zero

_LONG_ROW = 255  # as in slices.cuh
_LONGEST_SLICED = 64  # a longer row would keep its wave running after the others have finished
_SORTED_WINDOW = 1024
_THREADS = 256
FORCE = None


class CsrArrays(NamedTuple):
    data: Array
    indices: Array
    indptr: Array


class Compressed:
    """CSR, with 16-bit columns if that makes it smaller."""

    def __init__(self, executor: Executor, csr: CsrArrays, longest: int) -> None:
        """Keeps `data` and `indptr`."""
        self._values, entries, columns = csr.data, csr.data.size, None
        if csr.indices.dtype == INT32 and entries:
            starts = self._starts(executor, longest)
            stops = starts + executor.xp.minimum(entries - starts, WINDOW)
            narrow = narrowed(executor, csr.indices, starts, stops)
            columns = narrow if narrow.high.size < entries // 2 else None
        self._rows = CsrRows(columns or csr.indices.copy(), csr.indptr, entries, longest)
        self._rows.sharing(executor, 1)

    def _starts(self, executor: Executor, longest: int) -> Array:
        starts = window_starts(self._values.size, longest, WINDOW)
        return executor.xp.arange(starts.start, starts.stop, starts.step, dtype=INT32)

    def multiply(self, executor: Executor, update: Update) -> None:
        self._rows.multiply(executor, self._values, update)

    def csr(self, executor: Executor) -> CsrArrays:
        columns = self._rows.columns
        if isinstance(columns, Narrow):
            columns = columns.widened(executor, self._starts(executor, self._rows.longest))
        return CsrArrays(self._values.copy(), columns.copy(), self._rows.indptr.copy())

    @property
    def nbytes(self) -> int:
        return self._values.nbytes + self._rows.nbytes

    def __str__(self) -> str:
        columns = self._rows.columns
        return f"CSR{_columns_text(columns)}" if isinstance(columns, Narrow) else "plain CSR"


class Seating(NamedTuple):
    """Which lane takes which row."""

    lengths: Array  # (slices, wave): of the entries that the slices hold
    rows: Array | None  # of each seat, if the rows are sorted
    widths: Array

    @property
    def slots(self) -> int:
        return int(self.widths.sum()) * self.lengths.shape[1]


def _seating(executor: Executor, lengths: Array, sort: bool) -> Seating:
    rows = None
    if sort:
        window = executor.xp.arange(lengths.size, dtype=INT32) // _SORTED_WINDOW
        rows = executor.xp.argsort(window * 256 - lengths, kind="stable")
    lengths = (lengths if rows is None else lengths[rows]).reshape(-1, executor.target.wave)
    return Seating(lengths, rows, lengths.max(axis=1))


@functools.cache
def plan_slice_order(wave: int) -> Kernel:
    return Kernel.of("slice_order", "sparse/kernels/slice_order.cu", threads=_THREADS, WAVE=wave)


class Sliced:
    """Sliced ELL without padding, as in `slices.cuh`, and a remainder for the long rows."""

    def __init__(
        self, executor: Executor, csr: CsrArrays, longest: int, seating: Seating, is_long: Array
    ) -> None:
        xp, self._rows = executor.xp, len(csr.indptr) - 1
        self._moved, self._remainder = None, None
        if seating.rows is not None:
            self._moved = (seating.rows % _SORTED_WINDOW).astype(np.uint16)
            is_long = is_long[seating.rows]
        self._lengths = xp.where(is_long, _LONG_ROW, seating.lengths.ravel()).astype(np.uint8)
        counts = seating.lengths.sum(axis=1), is_long.reshape(seating.lengths.shape).sum(axis=1)
        stops, long_stops = (xp.cumsum(count).astype(INT32) for count in counts)
        self._slices = executor.empty((len(stops), 4), INT32)
        self._slices[:, 0], self._slices[:, 1] = stops - counts[0], seating.widths
        self._slices[:, 3] = long_stops - counts[1]

        order, self._long_rows = (
            self._order(executor, csr.indptr, int(stops[-1])),
            int(long_stops[-1]),
        )
        self._values = csr.data[order]
        self._columns = narrowed(executor, csr.indices[order], self._slices[:, 0].copy(), stops)
        self._slices[:, 2] = self._columns.bases
        self._columns = self._columns._replace(bases=self._slices[:, 2])
        if self._long_rows:
            indptr, order = self._long_order(executor, csr.indptr)
            rest = CsrArrays(csr.data[order], csr.indices[order], indptr)
            self._remainder = Compressed(executor, rest, longest)
        arrays = *self._columns[:2], self._slices, self._lengths, self._moved
        addresses = [0 if array is None else executor.address(array) for array in arrays]
        self._matrix = by_value([*addresses, self._rows, 0, _SORTED_WINDOW - 1])

    def _row_of_seats(self, executor: Executor, seats: Array) -> Array:
        return seats if self._moved is None else (seats & -_SORTED_WINDOW) + self._moved[seats]

    def _order(self, executor: Executor, indptr: Array, entries: int) -> Array:
        """Where in CSR each sliced entry belongs."""
        seats, order = self._lengths.size, executor.empty(entries, INT32)
        if self._moved is not None:
            rows = self._row_of_seats(executor, executor.xp.arange(seats, dtype=INT32))
            indptr = indptr[executor.xp.minimum(rows, self._rows)]
        kernel, blocks = plan_slice_order(executor.target.wave), ceil_div(seats, _THREADS)
        executor.launch(kernel, blocks, self._slices, self._lengths, indptr, order, seats)
        return order

    def _long_order(self, executor: Executor, indptr: Array) -> tuple[Array, Array]:
        """The remainder's `indptr`, and where in CSR each of its entries belongs."""
        xp = executor.xp
        rows = self._row_of_seats(executor, xp.flatnonzero(self._lengths == _LONG_ROW))
        edges, starts = xp.zeros(rows.size + 1, INT32), indptr[rows]
        edges[1:] = xp.cumsum(indptr[rows + 1] - starts)
        entries = int(edges[-1])
        shifts = (starts - edges[:-1])[expanded(executor, edges, entries)]
        return edges, xp.arange(entries, dtype=INT32) + shifts

    def multiply(self, executor: Executor, update: Update) -> None:
        x, long_sums = update.x, None
        if self._remainder:
            long_sums = executor.empty((self._long_rows, *x.shape[1:]), x.dtype)
            rest = Update(x, long_sums, *one_and_zero(x.dtype), update.view)
            self._remainder.multiply(executor, rest)
        multiply_ell(executor, self._values, update, self._matrix, INT32, long_sums)

    def csr(self, executor: Executor) -> CsrArrays:
        xp, lengths = executor.xp, self._lengths.astype(INT32)
        rest = self._remainder.csr(executor) if self._remainder else None
        if rest:
            lengths[lengths == _LONG_ROW] = rest.indptr[1:] - rest.indptr[:-1]
        indptr = xp.zeros(lengths.size + 1, INT32)
        indptr[1:][self._row_of_seats(executor, xp.arange(lengths.size))] = lengths
        indptr = xp.cumsum(indptr[: self._rows + 1], dtype=INT32)
        data = executor.empty(int(indptr[-1]), self._values.dtype)
        indices, order = (
            executor.empty(data.size, INT32),
            self._order(executor, indptr, self._values.size),
        )
        data[order], indices[order] = (
            self._values,
            self._columns.widened(executor, self._slices[:, 0]),
        )
        if rest:
            order = self._long_order(executor, indptr)[1]
            data[order], indices[order] = rest.data, rest.indices
        return CsrArrays(data, indices, indptr)

    @property
    def nbytes(self) -> int:
        parts = self._values, *self._columns[:2], self._slices, self._lengths
        return sum(
            part.nbytes for part in (*parts, self._moved, self._remainder) if part is not None
        )

    def __str__(self) -> str:
        text = f"sliced ELL{_columns_text(self._columns)}"
        text += f", rows sorted in windows of {_SORTED_WINDOW}" if self._moved is not None else ""
        return text + (
            f", {self._long_rows} long rows in a CSR remainder" if self._remainder else ""
        )


def _columns_text(columns: Narrow) -> str:
    share = max(0, 1 - columns.high.size / max(1, columns.low.size))
    if share == 0:
        return ""
    return " with 16-bit columns" + (f" for {int(100 * share)}% of it" if share < 1 else "")


def chosen_layout(executor: Executor, csr: CsrArrays, longest: int) -> Compressed | Sliced:
    """Copies whatever it keeps."""
    xp, wave, entries, rows = executor.xp, executor.target.wave, csr.data.size, len(csr.indptr) - 1
    if csr.indices.dtype == INT32 and entries and FORCE != "csr":
        lengths = xp.zeros(ceil_div(rows, wave) * wave, INT32)
        xp.subtract(csr.indptr[1:], csr.indptr[:-1], out=lengths[:rows])
        is_long = lengths > _LONGEST_SLICED
        lengths *= ~is_long
        seating = _seating(executor, lengths, FORCE == "sort")
        return Sliced(executor, csr, longest, seating, is_long)
    return Compressed(
        executor, csr._replace(data=csr.data.copy(), indptr=csr.indptr.copy()), longest
    )
