"""Small jobs on vectors: evenly spaced numbers, sums of rows in a fixed order, and downloads."""

from typing import Any

import numpy as np

from rocmini.runtime.dispatch import locate
from rocmini.runtime.executor import Array, Executor, Place
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.snippet import Elementwise

_FOLDED_ROWS = 32
_RAMP = Elementwise(
    "ramp",
    "float64 first, float64 step, float64 divisor, int64 wrap, int64 period",
    "float64 value",
    "value = (first + step * (i < wrap ? i : i - period)) / divisor",
)
_FOLD = Elementwise(
    "fold_rows",
    "raw R parts, int64 size, int64 width, float64 factor",
    "R total",
    "double sum = 0; for (long long at = i; at < size; at += width) sum += factor * parts[at];"
    "total = sum",
)


def ramp(
    place: Place, count: int, first: float, step: float, divisor: float, wrap: int | None = None
) -> Array:
    """`(first + step * i) / divisor`. From `wrap` on, i counts back from the end."""
    if not isinstance(place, Executor):
        indices = np.arange(count)
        return (
            first + step * np.where(indices < (wrap or count), indices, indices - count)
        ) / divisor
    values, numbers = place.empty(count, np.float64), map(np.float64, (first, step, divisor))
    if count:
        place.elementwise(_RAMP, *numbers, np.int64(wrap or count), np.int64(count), values)
    return values


def summed_rows(place: Place, rows: Array, factor: float) -> Array:
    """Of a C-ordered array of floats, over its first axis. `factor` is 1 for a lone row."""
    if not isinstance(place, Executor):
        return (np.float64(factor) * rows).sum(axis=0).astype(rows.dtype)
    count, parts = len(rows), rows.reshape(-1).view(np.finfo(rows.dtype).dtype)
    width = len(parts) // count
    while count > 1:
        count, before = ceil_div(count, _FOLDED_ROWS), count
        share = count / before if count > 1 else factor  # means stay in range, where sums may not
        totals, factor = place.empty(count * width, parts.dtype), factor / share
        sizes = np.int64(len(parts)), np.int64(len(totals))
        place.elementwise(_FOLD, parts, *sizes, np.float64(share), totals)
        parts = totals
    return parts.view(rows.dtype).reshape(rows.shape[1:])


def on_host(name: str, value: Any) -> np.ndarray:
    """A small argument, which may be a list of items of a GPU's array."""
    if isinstance(value, list | tuple):
        value = [on_host(name, item) for item in value]
    place, array = locate(name, value)
    return place.download(array)
