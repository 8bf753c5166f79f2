"""The checked structure of a live matrix, which keeps whatever its products need but values."""

from ..runtime.executor import Array, Executor
from ..runtime.layout import by_value
from .arguments import index_dtype
from .csr_products import CsrRows
from .ell_products import Storage, multiply_ell, slots_in_flight
from .pattern import expanded, grouped
from .row_lengths import checked_rows
from .update import Update


class CsrStructure:
    """Contiguous `indices` and `indptr` of one dtype."""

    def __init__(
        self, indices: Array, indptr: Array, columns: int, entries: int, longest_row: int | None
    ) -> None:
        """`longest_row` is measured at the first product if it is not known."""
        self.indices, self.indptr, self.columns = indices, indptr, columns
        self.entries, self.longest_row = entries, longest_row
        self._built: dict[bool, CsrRows] = {}  # by whether it is the transpose

    def multiply(self, executor: Executor, data: Array, update: Update) -> None:
        transposed = update.view.transposed
        if (rows := self._built.get(transposed)) is None:
            if transposed:
                row = expanded(executor, self.indptr, self.entries)
                rows = _by_columns(executor, row, self.indices[: self.entries], update)
            else:
                rows = CsrRows(self.indices, self.indptr, self.entries, self.longest(executor))
            rows = self._built.setdefault(transposed, rows)  # another thread's may be in use
        rows.multiply(executor, data, update)

    def longest(self, executor: Executor) -> int:
        if self.longest_row is None:
            self.longest_row = checked_rows(executor, self.indptr, self.entries).longest
        return self.longest_row


class EllStructure:
    """Contiguous `indices` of shape (width, rows)."""

    def __init__(self, indices: Array, columns: int) -> None:
        self.indices, self.columns = indices, columns
        self._built: dict[bool, CsrRows] = {}  # as in CsrStructure

    def multiply(self, executor: Executor, data: Array, update: Update) -> None:
        indices, (width, rows) = self.indices, self.indices.shape
        if not update.view.transposed:
            matrix = by_value([executor.address(indices), 0, 0, 0, 0, rows, width, 0])
            storage = Storage(indices.dtype, slots_in_flight(width))
            return multiply_ell(executor, data, update, storage, matrix)
        if True not in self._built:
            row, slot = executor.xp.nonzero(indices.T >= 0)
            built = _by_columns(executor, row, indices[slot, row], update, slot * rows + row)
            self._built.setdefault(True, built)
        self._built[True].multiply(executor, data, update)


def _by_columns(
    executor: Executor, row: Array, column: Array, update: Update, places: Array | None = None
) -> CsrRows:
    """The transpose's rows, which find each value at its place in the live data."""
    order, indptr = grouped(executor, column, len(update.y))
    reach = row.size if places is None or not row.size else int(places.max())
    dtype = index_dtype(max(len(update.x), len(update.y), reach))
    rows, indptr = row[order].astype(dtype, copy=False), indptr.astype(dtype, copy=False)
    order = (order if places is None else places[order]).astype(dtype, copy=False)
    # The check also waits, so that other streams may use the arrays at once.
    return CsrRows(rows, indptr, row.size, checked_rows(executor, indptr, row.size).longest, order)
