"""Breaks the transform along one axis into sweeps: trips through memory, one kernel each."""

import math
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..runtime.layout import Axis, merge_axes
from .forms import Form, Line
from .geometry import SECTOR_BYTES, Access

STREAMS = 8
SOURCE, OUT, PRE, POST, FILTER, PHASE, LOAD_POSITION, STORE_POSITION = range(STREAMS)  # job.cuh
NO_FACTOR = "nothing"  # a slot that every call fills with None


class Chirp(IntEnum):  # as in fft.cu
    NONE = 0
    OF_SWEEP = 1
    OF_LINE = 2


class Buffer(NamedTuple):
    name: str
    strides: tuple[int, ...]  # in items
    is_real: bool = False
    pairs_align: bool = True  # whether its address suits a complex number

    def holds_pairs(self, stride: int, other_strides: Iterable[int]) -> bool:
        """Whether each even item of a line and the next can move as one complex number."""
        is_even = all(other % 2 == 0 for other in other_strides)
        return self.is_real and self.pairs_align and stride == 1 and is_even


class Factor(NamedTuple):
    """A caller's array that multiplies the data. Its stride is 0 where it is broadcast."""

    name: str
    strides: tuple[int, ...]
    dtype: np.dtype


class Route(NamedTuple):
    """One axis's transform, from one buffer to another."""

    line: Line
    axis: int
    shape: tuple[int, ...]  # the part of the source that is read
    source: Buffer
    out: Buffer
    pre: Factor | None = None
    post: Factor | None = None
    filter: Factor | None = None  # for a line that makes a round trip

    def factor_strides(self, axis: int) -> tuple[int, ...]:
        return tuple(f.strides[axis] if f else 0 for f in (self.pre, self.post, self.filter))


class Sweep(NamedTuple):
    """Transforms of length `n` along many lines, or of whole planes."""

    route: Route
    n: int
    source: Buffer
    out: Buffer
    steps: tuple[int, int]  # positions on the axis from one point to the next, on load and store
    lines: tuple[Axis, ...]
    opens: bool = True  # has the route's reader
    closes: bool = True  # has its writer
    twiddle_length: int = 0  # if not 0, output k is multiplied by w(this)**(k * phase)
    convolution: tuple[int, ...] = ()  # the factors of a Bluestein length, if this is part of one
    load_chirp: bool = False
    store_chirp: bool = False
    filters: bool = False
    counts_store_position: bool = False  # the twiddle's k is a position on a longer line
    rows_axis: int | None = None  # for planes: the axis of their second transform
    rows_line: Line | None = None
    only_writes: bool = False  # no transform: a writer that gathers

    @property
    def pre(self) -> Factor | None:
        return self.route.pre if self.opens else None

    @property
    def post(self) -> Factor | None:
        return self.route.post if self.closes else None

    @property
    def filter(self) -> Factor | None:
        return self.route.filter if self.filters else None

    @property
    def points(self) -> int:
        columns = self.rows_line.n if self.rows_line else 1
        return self.n * columns * math.prod(axis.length for axis in self.lines)

    @property
    def filter_stride(self) -> int:
        """From one bin of this sweep to the next. It has the spectrum's highest digit."""
        route = self.route
        return route.factor_strides(route.axis)[2] * (route.line.points // self.n)

    @property
    def strides(self) -> tuple[int, int]:
        """In memory, from one point to the next."""
        axis = self.route.axis
        return self.steps[0] * self.source.strides[axis], self.steps[1] * self.out.strides[axis]


def _lines(
    route: Route,
    source: Buffer,
    out: Buffer,
    digits: Sequence[tuple[int, ...]] = (),
    skip: int | None = None,
) -> tuple[Axis, ...]:
    """The other axes, and this one's digits: (length, load and store position, phase, filter)."""
    lines = [
        Axis(
            length, (source.strides[axis], out.strides[axis], *route.factor_strides(axis), 0, 0, 0)
        )
        for axis, length in enumerate(route.shape)
        if axis not in (route.axis, skip)
    ]
    pre, post, _ = route.factor_strides(route.axis)
    for length, load, store, phase, filter_ in digits:
        strides = load * source.strides[route.axis], store * out.strides[route.axis]
        lines.append(
            Axis(length, (*strides, load * pre, store * post, filter_, phase, load, store))
        )
    return tuple(lines)


def whole(route: Route) -> Sweep:
    line, source, out = route.line, route.source, route.out
    return Sweep(
        route, line.points, source, out, (1, 1), _lines(route, source, out), filters=line.round_trip
    )


def planes(route: Route, rows_axis: int, rows_line: Line) -> Sweep:
    lines = _lines(route, route.source, route.out, skip=rows_axis)
    return whole(route)._replace(lines=lines, rows_axis=rows_axis, rows_line=rows_line)


def factored(route: Route, factors: tuple[int, ...], work: Buffer) -> list[Sweep]:
    """Stockham's passes again, now through memory.

    The first sweep transforms columns, multiplies by the twiddles and stores transposed. That
    leaves every later digit of the index where its output belongs, so the rest work in place.
    """
    sweeps = []
    for i, factor in enumerate(factors):
        closes = i == len(factors) - 1 and not route.line.gathers
        source, out = work if i else route.source, route.out if closes else work
        before, after = math.prod(factors[:i]), math.prod(factors[i + 1 :])
        digits = [(before, 1, 1, 0, 0)]
        for later in range(i + 1, len(factors)):
            place, weight = math.prod(factors[:later]), math.prod(factors[later + 1 :])
            digits.append((factors[later], place if i else weight, place, weight, 0))
        sweeps.append(
            Sweep(
                route,
                factor,
                source,
                out,
                (before if i else after, before),
                _lines(route, source, out, digits),
                opens=i == 0,
                closes=closes,
                twiddle_length=factor * after if after > 1 else 0,
            )
        )
    return sweeps + _gathering(route, work)


def convolved(route: Route, factors: tuple[int, ...], work: Buffer) -> list[Sweep]:
    """A circular convolution, down the digits of the index and back up, with no transposes.

    The spectrum stays in digit-reversed order. Bluestein's filter is stored in that order; a
    caller's is in the natural one.
    """
    last, sweeps, is_bluestein = len(factors) - 1, [], route.filter is None
    weights = [math.prod(factors[i + 1 :]) for i in range(len(factors))]
    bin_stride = route.factor_strides(route.axis)[2]
    bins = weights if is_bluestein else [bin_stride * math.prod(factors[:i]) for i in range(last)]
    for turn, i in enumerate([*range(last + 1), *range(last - 1, -1, -1)]):
        rising, is_first, is_last = turn >= last, turn == 0, turn == 2 * last
        closes = is_last and not route.line.gathers
        source, out = route.source if is_first else work, route.out if closes else work
        # On the way up, a digit's twiddles follow the transforms of all later ones.
        digits = [
            (factors[j], weights[j], weights[j], int(rising and j == i - 1), bins[j])
            for j in range(i)
        ]
        digits.append((weights[i], 1, 1, int(not rising), 0))
        lines = _lines(route, source, out, digits)
        if rising and i:  # k counts from the start of the sub-transform that is complete
            lines = (*(_without(axis, STORE_POSITION) for axis in lines[:-1]), lines[-1])
        level = i - 1 if rising else i
        sweeps.append(
            Sweep(
                route,
                factors[i],
                source,
                out,
                (weights[i], weights[i]),
                lines,
                opens=is_first,
                closes=closes,
                twiddle_length=0 if is_last else factors[level] * weights[level],
                convolution=factors if is_bluestein else (),
                load_chirp=is_first and is_bluestein,
                store_chirp=is_last and is_bluestein,
                filters=i == last,
                counts_store_position=rising and 0 < i < last,
            )
        )
    return sweeps + _gathering(route, work)


def _gathering(route: Route, work: Buffer) -> list[Sweep]:
    if not route.line.gathers:
        return []
    lines = _lines(route, work, route.out, [((route.line.points + 1) // 2, 1, 1, 0, 0)])
    return [Sweep(route, 1, work, route.out, (1, 1), lines, opens=False, only_writes=True)]


def _without(axis: Axis, *streams: int) -> Axis:
    return Axis(axis.length, tuple(0 if s in streams else v for s, v in enumerate(axis.strides)))


def uses_positions(sweep: Sweep) -> tuple[bool, bool]:
    """Whether the hooks must know where on the whole line a point lies, on load and on store."""
    line = sweep.route.line
    if sweep.n == line.points and sweep.opens and sweep.closes and not sweep.convolution:
        return False, False
    is_padded = sweep.route.shape[sweep.route.axis] < line.items_in
    is_hooked = line.form != Form.COMPLEX
    moves_loads = is_hooked or is_padded or line.load_shift > 0
    moves_stores = is_hooked or line.kept is not None or line.store_shift > 0
    return (
        sweep.load_chirp or (sweep.opens and moves_loads),
        sweep.store_chirp or sweep.counts_store_position or (sweep.closes and moves_stores),
    )


def arrange(sweep: Sweep, itemsize: int) -> tuple[list[Axis], Access]:
    """Order the lines so that neighbouring threads touch neighbouring memory on both sides."""
    pre, post, filter_ = sweep.pre, sweep.post, sweep.filter
    uses = zip(
        (PRE, POST, FILTER, LOAD_POSITION, STORE_POSITION),
        (pre, post, sweep.filters, *uses_positions(sweep)),
    )
    unused = [stream for stream, used in uses if not used]
    lines = [_without(axis, *unused) for axis in sweep.lines if axis.length > 1]
    columnar = [
        any(0 < abs(axis.strides[side]) < abs(sweep.strides[side]) for axis in lines)
        for side in (SOURCE, OUT)
    ]
    lines = merge_axes(lines, by=SOURCE if columnar[SOURCE] and not columnar[OUT] else OUT)
    # The rows of a split line take every few bins, so a block takes rows whose bins are adjacent.
    filter_across = bool(filter_) and not (sweep.opens or any(columnar) or sweep.filter_stride == 0)
    if filter_across:
        lines.sort(key=lambda axis: abs(axis.strides[FILTER]) or math.inf)
    load, store = (
        columnar[side] and abs(lines[0].strides[side]) < abs(sweep.strides[side])
        for side in (SOURCE, OUT)
    )
    width, side = lines[0].length if lines else 0, OUT if store else SOURCE
    is_narrow = (
        (load or store) and width < 16 and sweep.strides[side] == width * lines[0].strides[side]
    )
    gathers = sweep.closes and sweep.route.line.gathers
    stored_bytes = itemsize // 2 if sweep.out.is_real else itemsize
    misaligned = store and not is_narrow and sweep.strides[OUT] * stored_bytes % SECTOR_BYTES != 0
    busy_reader = sweep.opens and sweep.route.line.form in (Form.TO_REAL, Form.DCT3, Form.DCT4)
    narrow = width if is_narrow else 0
    may_stage = len(lines) <= 1 and sweep.opens and sweep.closes
    return lines, Access(
        load,
        store,
        gathers,
        may_stage,
        narrow,
        misaligned,
        busy_reader or pre is not None,
        filters=filter_ is not None,
        filter_across=filter_across,
        mirrors=filter_ is not None and sweep.route.line.packed,
    )
