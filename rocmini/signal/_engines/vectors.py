"""Small jobs on vectors: evenly spaced numbers, sums of rows in a fixed order, and downloads."""

from typing import Any

import numpy as np

from rocmini.runtime.dispatch import locate
from rocmini.runtime.executor import Array, Executor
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
    "raw R parts, int64 size, int64 width",
    "R total",
    "double sum = 0; for (long long at = i; at < size; at += width) sum += parts[at]; total = sum",
)


def ramp(
    place: Executor, count: int, first: float, step: float, divisor: float, wrap: int | None = None
) -> Array:
    """`(first + step * i) / divisor`. From `wrap` on, i counts back from the end."""
    values, numbers = place.empty(count, np.float64), map(np.float64, (first, step, divisor))
    if count:
        place.elementwise(_RAMP, *numbers, np.int64(wrap or count), np.int64(count), values)
    return values


def summed_rows(place: Executor, rows: Array) -> Array:
    """Of a C-ordered array of floats, over its first axis."""
    count, parts = len(rows), rows.reshape(-1).view(np.finfo(rows.dtype).dtype)
    width = len(parts) // count
    while count > 1:
        count = ceil_div(count, _FOLDED_ROWS)
        totals = place.empty(count * width, parts.dtype)
        place.elementwise(_FOLD, parts, np.int64(len(parts)), np.int64(len(totals)), totals)
        parts = totals
    return parts.view(rows.dtype).reshape(rows.shape[1:])


def on_host(name: str, value: Any) -> np.ndarray:
    """A small argument, which may be a list of items of a GPU's array."""
    if isinstance(value, list | tuple):
        value = [on_host(name, item) for item in value]
    place, array = locate(name, value)
    return place.download(array)
