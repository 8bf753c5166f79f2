"""Runs a filter over whole signals: forwards and then backwards, or keeping only some outputs."""

from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.cache import kept_table
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import ceil_div

from .linear_filters import Filter
from .state_space import Sections, steady_state

_SMALLEST_SLAB = 2**24  # bytes; below it, launches would cost more than the memory is worth


class Padding(NamedTuple):
    kind: str | None
    length: int

    def past_the_start(self, xp: Any, x: Array, dtype: np.dtype) -> Array:
        """A new array of the items before the signal, the nearest first."""
        padding = x[..., 1 : self.length + 1].astype(dtype)
        if self.kind == "odd":
            xp.subtract(2 * x[..., :1].astype(dtype), padding, out=padding)
        elif self.kind == "constant":
            padding[...] = x[..., :1]
        return padding


def _steady_state(sections: Sections, dtype: np.dtype) -> np.ndarray:
    return steady_state(sections).astype(dtype)


def _slab_length(x: Array, dtype: np.dtype, step: int) -> int:
    """A multiple of `step`. A slab of all the signals, with its states, is within the result."""
    most = max(1, x.size * dtype.itemsize // _SMALLEST_SLAB)
    slabs = min(ceil_div(3 * step, 2), most) if step > 1 else 1
    return max(1, ceil_div(x.shape[-1], slabs * step)) * step


def filter_and_thin(filter: Filter, x: Array, out: Array, step: int) -> None:
    """Along the last axis. `out` gets every `step`-th item."""
    size, length, state = _slab_length(x, out.dtype, step), x.shape[-1], None
    slab = filter.backend.xp.empty_like(x[..., :size], out.dtype)
    for start in range(0, length, size):
        part = slab[..., : length - start]
        state = filter.run(x[..., start : start + size], part, state, start + size < length)
        out[..., start // step : (start + size) // step] = part[..., ::step]


def filter_both_ways(
    filter: Filter, sections: Sections, x: Array, out: Array, padding: Padding, step: int = 1
) -> None:
    """Along the last axis. `out` gets every `step`-th item; `sections` is the same filter."""
    backend, dtype, length = filter.backend, out.dtype, x.shape[-1]
    steady = kept_table(backend, _steady_state, sections, dtype)

    def padded(signal: Array) -> tuple[Array, Array]:
        """The padding before the signal, and room for it once it is filtered."""
        items = padding.past_the_start(backend.xp, signal, dtype)
        if filter.works_in_place:
            return items, items
        return items, out[..., : padding.length] if step == 1 else backend.empty(items.shape, dtype)

    def settled(items: Array, room: Array, signal: Array) -> Array:
        """The state after the padding, from a signal that was constant before it."""
        level = items[..., -1:] if padding.length else signal[..., :1]
        state = backend.xp.multiply(steady, level, dtype=dtype)
        return filter.run(items[..., ::-1], room[..., ::-1], state, True)

    def turned(state: Array, forward: Array) -> Array:
        """The state after the padding at the end, forwards and then backwards."""
        items, room = padded(x[..., ::-1])
        filter.run(items, room, state)
        return settled(room, items, forward[..., ::-1])

    state = settled(*padded(x), x)
    # The forward pass is kept whole, or else run again for each slab from its stored state.
    size, is_whole = _slab_length(x, dtype, step), step == 1 and filter.works_in_place
    forward = out if is_whole else backend.xp.empty_like(x[..., :size], dtype)
    starts = []
    for start in range(0, length, size):
        starts.append((start, state if start + size < length else None))
        part = forward[..., : length - start]
        state = filter.run(x[..., start : start + size], part, state, True)

    state = turned(state, part)
    for start, first in reversed(starts):
        if start != starts[-1][0]:
            filter.run(x[..., start : start + size], part := forward, first)
        kept = out[..., start // step : (start + size) // step]
        if step == 1:
            result = kept
        else:
            result = part if filter.works_in_place else backend.xp.empty_like(part)
        state = filter.run(part[..., ::-1], result[..., ::-1], state, start > 0)
        if step > 1:
            kept[...] = result[..., ::step]
