"""Chooses the shift, the steps and their degrees, and accepts a step only by its actual terms.

A step's *reach* is its length times the rate at which the powers of the shifted operator grow.
"""

import math

import numpy as np

from rocmini.primitives.map import Map
from rocmini.primitives.random import uniform_random
from rocmini.primitives.reductions import norm2, vdot
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse.linalg._problem.scaling import power_of_two_near

from .terms import Generator, Series, column_peaks

_POWERS = 8  # of the operator, that are applied to a random vector to find its rate
_MAX_REACH = 10.0  # beyond which the products for each unit of time hardly fall
_MAX_LOSS = {4: 3.5, 8: 7.5}  # by the size of a float: the log of the cancellation in one step
_MAX_EXPONENT = 40  # of the factor that undoes the shift in one step, which must stay in range
_LEEWAY = 1.25  # a step that passes either limit by more is taken again
_MAX_DEGREE, _MAX_OVERFLOWS = 100, 20
_MAX_TOTAL_REACH = 1e8

RESCALE = Map("rescale", "T item, raw T factor", "T scaled", "scaled = item * factor[0]")


def shift_and_rate(
    generator: Generator, trace: complex | None, dtype: np.dtype
) -> tuple[complex, float]:
    """The mean eigenvalue as a shift. Without the trace it is estimated, and used if it helps."""
    A, n = generator.action, generator.action.shape[0]
    probe = uniform_random(A.backend, np.random.default_rng(0), n, dtype)
    if not math.isfinite(size := norm2(image := A(probe).astype(dtype)) / (length := norm2(probe))):
        raise ValueError("a product with A has NaN or infinity")
    shifts = [0, vdot(A.backend, probe, image) / length**2] if trace is None else [trace / n]
    start, rates = column_peaks(A.backend, probe.reshape(1, n, 1)).item(), []
    for shift in shifts:
        series, h = (
            Series(generator, shift, (n, 1), dtype),
            1 / power_of_two_near(max(size, abs(shift))),
        )
        series.begin(probe[:, None], h)
        rates.append(_reach(series.extend(_POWERS)[1].item() / start, _POWERS) / h)
    best = int(np.argmin(rates))
    return shifts[best], rates[best] if math.isfinite(rates[best]) else size


def _reach(ratio: float, degree: int) -> float:
    """Of a step whose term of this degree is `ratio` times its start."""
    return ratio ** (1 / degree) * math.exp(math.lgamma(degree + 1) / degree)


def _degree(reach: float, tolerance: float) -> int:
    """The least whose last two terms are expected to be within the tolerance."""
    degree, term = 1, reach
    while term > tolerance and degree < _MAX_DEGREE:
        term *= reach / (degree := degree + 1)
    return degree + 1


class Stepper:
    """Moves B through time, in place."""

    def __init__(self, generator: Generator, shift: complex, rate: float, B: Array) -> None:
        self.B, self._backend, self._info = B, generator.action.backend, np.finfo(B.dtype)
        self._series = Series(generator, shift, B.shape, B.dtype)
        self._sizes = column_peaks(self._backend, B[None])[0]
        if not np.isfinite(self._sizes).all():
            raise ValueError("B has NaN or infinity")
        self._least_rate = self._rate = rate
        self._decay = 0.0  # the rate at which the shifted operator has been shrinking B
        self._overflows = 0

    def advance(self, time: float) -> None:
        max_loss = _MAX_LOSS[self._info.dtype.itemsize]
        while time and self._sizes.any():
            speed = max(self._rate / _MAX_REACH, (self._rate + self._decay) / max_loss)
            speed = max(speed, abs(self._series.shift.real) / _MAX_EXPONENT)
            check_reach(time, self._rate)
            steps = max(1, math.ceil(abs(time) * speed))
            if self._try(h := time / steps, max_loss):
                time = time - h if steps > 1 else 0

    def _try(self, h: float, max_loss: float) -> bool:
        series, tiny, unit = self._series, float(self._info.tiny), float(self._info.eps) / 2
        series.begin(self.B, h)
        while True:
            expected = unit * math.exp(-max(0, self._decay) * abs(h))
            degree = max(series.degree + 2, _degree(self._rate * abs(h), expected))
            peaks = series.extend(degree)
            if not np.isfinite(peaks).all():
                return self._overflowed(h)
            before, after = self._sizes + tiny, peaks[2] + tiny
            reach = _reach(float((peaks[1] / before).max()), degree)
            shrinkage = float(np.log(before / after).max())
            self._rate = max(self._least_rate, reach / abs(h))
            # Until the series has converged, its sum says little.
            has_converged = (peaks[:2].max(axis=0) <= unit * after).all()
            if has_converged:
                self._decay = shrinkage / abs(h)
            if reach > _LEEWAY * _MAX_REACH or (
                has_converged and reach + shrinkage > _LEEWAY * max_loss
            ):
                return False
            if has_converged:
                self._accept(h, peaks[2])
                return True
            if degree >= _MAX_DEGREE:
                return self._overflowed(h)

    def _overflowed(self, h: float) -> bool:
        if (count := self._overflows + 1) > _MAX_OVERFLOWS:
            raise OverflowError(f"the result overflows {self.B.dtype}, or a product with A has NaN")
        self._rate, self._overflows = 16 * max(self._rate, _MAX_REACH / abs(h)), count
        return False

    def _accept(self, h: float, sizes: np.ndarray) -> None:
        series, B = self._series, self.B
        factor = np.exp(np.array([h * series.shift]))
        self._sizes = sizes * abs(factor)
        if not (self._sizes < self._info.max / 2).all():
            raise OverflowError(f"the result overflows {B.dtype}")
        if isinstance(self._backend, Executor):
            RESCALE(
                self._backend,
                series.total.ravel(),
                self._backend.upload(factor.astype(B.dtype)),
                B.ravel(),
            )
        else:
            np.multiply(series.total, factor, out=B)


def check_reach(time: float, rate: float) -> None:
    if not abs(time) * rate <= _MAX_TOTAL_REACH:
        raise ValueError(
            f"the time {abs(time):.3g} times the norm of A, about {rate:.3g}, is over the limit of "
            f"{_MAX_TOTAL_REACH:.0e}; so stiff a problem needs an implicit method"
        )
