"""Filters with a state, along the last axis. The state has the form of SciPy's."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from rocmini.fft.convolution import in_scipy
from rocmini.runtime.executor import Array, Executor

from . import direct
from .recurrence import MAX_SECTIONS, max_order, run_recurrence
from .state_space import Sections

# (signal, out, first state or None, whether the last state is wanted) -> that state, or None
_Run: TypeAlias = Callable[[Array, Array, Array | None, bool], Array]


class Filter(NamedTuple):
    """Its states have the dtype of the output, and a row of `width` items for each signal."""

    backend: Executor
    width: int
    works_in_place: bool
    body: _Run

    def run(self, x: Array, out: Array, first: Array | None = None, ends: bool = False) -> Array:
        """Filters `x` into `out`. With `ends`, it returns the last state."""
        if x.size:
            return self.body(x, out, first, ends)
        zeros = self.backend.xp.zeros((*x.shape[:-1], self.width), out.dtype)
        return zeros if first is None else zeros + first


def cascade(backend: Executor, rows: np.ndarray) -> Filter:
    """Of sections whose rows hold b and then a, with `a[0] == 1`."""
    groups = [Sections.of(rows[i : i + MAX_SECTIONS]) for i in range(0, len(rows), MAX_SECTIONS)]

    def body(x: Array, out: Array, first: Array | None, ends: bool) -> Array:
        lasts, done = [], 0
        for group in groups:
            shape, own = (*x.shape[:-1], group.width), first
            if first is not None:
                own = backend.xp.ascontiguousarray(first[..., done : done + group.width])
            lasts.append(backend.empty(shape, out.dtype) if ends else None)
            run_recurrence(backend, group, x, out, own, lasts[-1])
            x, done = out, done + group.width
        return backend.xp.concatenate(lasts, -1) if ends and len(lasts) > 1 else lasts[0]

    return Filter(backend, sum(group.width for group in groups), True, body)


def fir(backend: Executor, taps: Array) -> Filter:
    """A direct convolution. Its state is what the past adds to the next outputs."""
    width = taps.size - 1

    def body(x: Array, out: Array, first: Array | None, ends: bool) -> Array:
        *batch, length = x.shape
        row, zeros = taps[(None,) * len(batch)], [0] * len(batch)
        direct.convolve(backend, x, row, out, [*zeros, 0])
        if first is not None:
            out[..., :width] += first[..., :length]
        if not ends:
            return None
        direct.convolve(
            backend, x, row, last := backend.empty((*batch, width), out.dtype), [*zeros, length]
        )
        if first is not None and length < width:
            last[..., : width - length] += first[..., length:]
        return last

    return Filter(backend, width, False, body)


def as_row(b: np.ndarray, a: np.ndarray) -> np.ndarray:
    row = np.zeros((2, max(len(b), len(a))), np.result_type(b, a))
    row[0, : len(b)], row[1, : len(a)] = b, a
    return row.reshape(1, -1)


def rational(backend: Executor, b: np.ndarray, a: np.ndarray, dtype: np.dtype) -> Filter:
    """The filter b / a, where `a[0] == 1`, for outputs of this dtype."""
    width = max(len(b), len(a)) - 1
    if len(a) == 1:
        return fir(backend, backend.upload(b))
    if width <= max_order(dtype):
        return cascade(backend, as_row(b, a))
    if len(a) - 1 > max_order(dtype):
        return _on_host(backend, b, a, width)
    zeros, poles = fir(backend, backend.upload(b)), cascade(backend, as_row(a[:1], a))

    def body(x: Array, out: Array, first: Array | None, ends: bool) -> Array:
        last, fed_back = zeros.run(x, out, first, ends), poles.run(out, out, None, ends)
        if ends:
            last[..., : poles.width] += fed_back
        return last

    return Filter(backend, width, False, body)


def _on_host(backend: Executor, b: np.ndarray, a: np.ndarray, width: int) -> Filter:
    """So long a state does not fit in a thread's registers."""

    def body(x: Array, out: Array, first: Array | None, _: bool) -> Array:
        rest = np.zeros((*x.shape[:-1], width), out.dtype)
        state = rest if first is None else backend.download(first)
        y, last = in_scipy("lfilter", b, a, backend.download(x), zi=state)
        out[...] = backend.upload(y)
        return backend.upload(last)

    return Filter(backend, width, True, body)
