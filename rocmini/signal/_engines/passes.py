"""Runs a filter over whole signals: forwards and then backwards, or keeping only some outputs."""

from typing import NamedTuple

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

    def past_the_start(self, xp: Array, x: Array, dtype: np.dtype) -> Array:
        """The items before the signal, the nearest first."""
        items = x[..., : self.length + 1].astype(dtype, copy=False)
        end, inner = items[..., :1], items[..., 1:]
        if self.kind == "odd":
            return 2 * end - inner
        return inner if self.kind == "even" else xp.broadcast_to(end, inner.shape)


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

    def settled(padded: Array, after: Array) -> Array:
        """The state after the padding, from a signal that was constant before it."""
        state = steady * (padded if padding.length else after)[..., :1]
        return filter.run(
            padded, backend.empty(padded.shape, dtype), state.astype(dtype, copy=False), True
        )

    before = padding.past_the_start(backend.xp, x, dtype)[..., ::-1]
    state = settled(before, x)

    # The forward pass is kept whole, or else run again for each slab from its stored state.
    size, is_whole = _slab_length(x, dtype, step), step == 1 and filter.works_in_place
    forward = out if is_whole else backend.xp.empty_like(x[..., :size], dtype)
    starts = []
    for start in range(0, length, size):
        starts.append((start, state))
        part = forward[..., : length - start]
        state = filter.run(x[..., start : start + size], part, state, True)

    after = padding.past_the_start(backend.xp, x[..., ::-1], dtype)
    filter.run(after, tail := backend.empty(after.shape, dtype), state)
    state = settled(tail[..., ::-1], part[..., ::-1])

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
