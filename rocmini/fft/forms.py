"""Every kind of transform, as a complex transform between a reader and a writer."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..runtime.spec import Table
from ..twiddle.tables import digit_count, large_table, roots


class Form(IntEnum):  # as in job.cuh
    COMPLEX = 0
    FROM_REAL = 1
    TO_REAL = 2
    DCT1 = 3
    DST1 = 4
    DCT2 = 5
    DCT3 = 6
    DCT4 = 7


class Line(NamedTuple):
    """What happens along one axis."""

    form: Form
    n: int  # the length that the caller means: of the real side, for a real transform
    sine: bool = False  # DST2, DST3 or DST4, by way of the DCT
    conjugate_in: bool = False
    conjugate_out: bool = False
    load_shift: int = 0  # point i is the source's item (i + load_shift) % load_period
    load_period: int = 0
    store_shift: int = 0  # output k goes to (k + store_shift) % n
    kept: int | None = None  # the outputs from here on are dropped
    round_trip: bool = False  # to the spectrum, through a filter, and back

    @property
    def period(self) -> int:
        """The length of the sequence whose Fourier transform gives the answer."""
        return {Form.DCT1: 2 * (self.n - 1), Form.DST1: 2 * (self.n + 1)}.get(self.form, self.n)

    @property
    def packed(self) -> bool:
        """Real pairs travel as complex numbers. Two rows are never paired: NaN would spread."""
        return self.form != Form.COMPLEX and self.period % 2 == 0

    @property
    def points(self) -> int:
        """The length of the complex transform."""
        return self.period // 2 if self.packed else self.period

    @property
    def items_in(self) -> int:
        return self.n // 2 + 1 if self.form == Form.TO_REAL else self.n

    @property
    def items_out(self) -> int:
        if self.kept is not None:
            return self.kept
        return self.n // 2 + 1 if self.written_form == Form.FROM_REAL else self.n

    @property
    def written_form(self) -> Form:
        return Form.TO_REAL if self.round_trip and self.form == Form.FROM_REAL else self.form

    @property
    def gathers(self) -> bool:
        """Whether an item of the result needs outputs other than the one at its own position."""
        return self.form == Form.DCT3 or (self.packed and self.written_form != Form.TO_REAL)

    @property
    def normalizer(self) -> int:
        """What a transform and its inverse together multiply by."""
        return 2 * self.n if self.form >= Form.DCT2 else self.period


class RootTables(NamedTuple):
    """The tables behind `Roots` in job.cuh."""

    turns: Table | None
    shifts: Table | None
    digits: int
    shift_step: int
    shift_offset: int


def root_tables(line: Line, dtype: np.dtype, is_long: bool) -> RootTables:
    if line.form == Form.DCT3 and line.packed and not is_long:
        own, mirror = (Table(_dct3_weights, (line.n, side, dtype)) for side in (False, True))
        return RootTables(own, mirror, 0, 0, 0)
    is_fourth = line.form == Form.DCT4
    turn_order = 2 * line.n if is_fourth else line.period if line.packed else 0
    shift_order = 8 * line.n if is_fourth else 4 * line.n if line.form >= Form.DCT2 else 0
    step, offset = (4 if line.packed else 2, 1) if is_fourth else (1, 0)
    largest = max(turn_order, shift_order)
    digits = digit_count(largest) if is_long and largest else 0

    def table(order: int, step: int, offset: int) -> Table | None:
        if order and digits:
            return Table(large_table, (order, dtype, digits))
        return Table(_powers, (order, line.points + 1, step, offset, dtype)) if order else None

    return RootTables(
        table(turn_order, 1, 0), table(shift_order, step, offset), digits, step, offset
    )


def _powers(order: int, count: int, step: int, offset: int, dtype: np.dtype) -> np.ndarray:
    return roots(np.arange(count) * step + offset, order, dtype)


def _dct3_weights(n: int, of_mirror: bool, dtype: np.dtype) -> np.ndarray:
    k = np.arange(n // 2)
    turn = 1j * roots(k, n, np.complex128)
    if of_mirror:
        return (roots(k - n // 2, 4 * n, np.complex128) * (1 + turn)).astype(dtype)
    return (roots(k, 4 * n, np.complex128) * (1 - turn)).astype(dtype)
