"""Computations on where a matrix's entries lie, whatever their values."""

from ..runtime.executor import Array, Place
from .arguments import index_dtype


def is_canonical(place: Place, indices: Array, indptr: Array) -> bool:
    """Whether each row's columns rise strictly."""
    rising = place.xp.ones(indices.size + 1, bool)
    rising[1:-1] = indices[1:] > indices[:-1]
    rising[indptr] = True
    return bool(rising.all())


def expanded(place: Place, indptr: Array, entries: int) -> Array:
    """The row of each entry; for CSC, its column."""
    return place.xp.searchsorted(indptr, place.xp.arange(entries), side="right") - 1


def row_pointers(place: Place, row: Array, rows: int) -> Array:
    """The `indptr` of entries that are sorted by row."""
    xp, dtype = place.xp, index_dtype(max(rows, row.size))
    if not row.size:
        return xp.zeros(rows + 1, dtype)
    return xp.searchsorted(row.astype(dtype), xp.arange(rows + 1, dtype=dtype)).astype(dtype)


def grouped(place: Place, keys: Array, count: int) -> tuple[Array, Array]:
    """The stable order that sorts `keys`, which are below `count`, and the `indptr` of that."""
    order = place.xp.argsort(keys, kind="stable")
    return order, row_pointers(place, keys[order], count)
