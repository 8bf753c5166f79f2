"""An IIR filter as a matrix on its state: its powers, and the chunks that they can bridge."""

import decimal
from typing import NamedTuple

import numpy as np

# Squaring a matrix whose powers grow before they decay loses twice the digits of that growth.
_ARITHMETIC = decimal.Context(prec=80, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])
# A scan amplifies its rounding by at most this. That is below the error of single precision, and
# a second scan squares it, which is below the error of double precision.
_LARGEST_CONDITION = 2.0**32
_FORGOTTEN = 2.0**-10  # the condition of a chunk whose first state hardly reaches its last


class Sections(NamedTuple):
    """A cascade of filters of one order, whose `a[0]` is 1. It is hashable, as a cache's key."""

    coefficients: bytes  # each section's b and then its a
    dtype: np.dtype
    order: int

    @classmethod
    def of(cls, rows: np.ndarray) -> "Sections":
        return cls(rows.tobytes(), rows.dtype, rows.shape[1] // 2 - 1)

    @property
    def rows(self) -> np.ndarray:
        return np.frombuffer(self.coefficients, self.dtype).reshape(-1, 2 * self.order + 2)

    @property
    def width(self) -> int:
        """The items of its state."""
        return len(self.coefficients) // (self.dtype.itemsize * (2 * self.order + 2)) * self.order


def _transition(sections: Sections) -> np.ndarray:
    """One step without input, in Decimals. A complex item is the block [[re, -im], [im, re]]."""
    parts, order = 1 + (sections.dtype.kind == "c"), sections.order

    def exact(z: complex) -> np.ndarray:
        re, im = decimal.Decimal(z.real), decimal.Decimal(z.imag)
        return np.array([[re, -im], [im, re]])[:parts, :parts]

    size = sections.width * parts
    state = (np.eye(size, dtype=object) * decimal.Decimal(1)).reshape(-1, order, parts, size)
    x, after = 0 * state[0, 0], []
    for row, own in zip(sections.rows.tolist(), state):
        b, a = row[: order + 1], row[order + 1 :]
        y = exact(b[0]) @ x + own[0]
        shifted = *own[1:], 0
        after += [z + exact(p) @ x - exact(q) @ y for z, p, q in zip(shifted, b[1:], a[1:])]
        x = y
    return np.concatenate(after)


def powers(sections: Sections, count: int) -> np.ndarray:
    """The matrices of 1, 2, 4 and so on steps, to double precision."""
    is_complex, width = sections.dtype.kind == "c", sections.width
    found = np.zeros((count, width, width), complex if is_complex else float)
    with decimal.localcontext(_ARITHMETIC), np.errstate(all="ignore"):
        power = _transition(sections)
        for i in range(count):
            rounded = power.astype(float)
            found[i] = rounded[::2, ::2] + 1j * rounded[1::2, ::2] if is_complex else rounded
            if not np.isfinite(rounded).all():
                found[i:] = np.inf
                break
            if abs(rounded * rounded.T).sum() < 0.1:  # it shrinks errors now, so floats will do
                power = rounded
            power = power @ power
    return found


def chunk_bounds(powers: np.ndarray) -> tuple[int, int]:
    """The base-2 logarithms of the shortest chunks that a scan can bridge, and that forget.

    A product with one power rounds by that power's size, and the filter then amplifies the error by
    any other. The trace of their product measures this, whatever the scale of each state.
    """
    sizes = abs(powers)
    with np.errstate(all="ignore"):
        conditions = np.einsum("ij,kji->k", sizes.max(0), sizes)
    twice, once = (np.flatnonzero(~(conditions <= x)) for x in (_LARGEST_CONDITION, _FORGOTTEN))
    return int(max(twice, default=-1)) + 1, int(max(once, default=-1)) + 1


def steady_state(sections: Sections) -> np.ndarray:
    """The state after an endless input of ones."""
    rows = sections.rows.astype(np.promote_types(sections.dtype, float))
    state, level = [], 1
    for b, a in zip(*np.hsplit(rows, 2)):
        if a.sum() == 0:
            raise np.linalg.LinAlgError("the filter has a pole at 1, so it has no steady state")
        gain = b.sum() / a.sum()
        state.append(level * np.cumsum((b - gain * a)[:0:-1])[::-1])
        level = level * gain
    return np.concatenate(state)
