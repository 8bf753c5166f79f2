"""Restarted GMRES, preconditioned on the left. A step is three kernels.

The device builds the basis and its Hessenberg matrix. The host reads those a few times in a solve's
first cycle and once in each later one, and solves the small least-squares problem.

Step j moves the matrix and 2j + 7 vectors. While many cycles remain, a vector is made orthogonal to
the last two alone, and a step moves about 10. The space is the same, and so is its best x. If that
basis comes out too skew, the cycle is made again the long way, as all later ones are.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse.linalg._basis.basis import Basis, Reading, inverse_of_upper
from rocmini.sparse.linalg._problem.actions import NotFinite
from rocmini.sparse.linalg._problem.systems import System
from rocmini.sparse.linalg._problem.tolerances import (
    norm_of,
    power_of_two_near,
    scale_for_scipy,
    times,
)

from .restarts import PATIENCE
from .stages import Status


class Cycles(NamedTuple):
    restart: int
    most_cycles: int
    most_steps: float
    after_step: Callable[[float], Any] | None  # takes the preconditioned residual's relative norm
    after_cycle: Callable[[Array], Any] | None


class _SmallProblem:
    """The least-squares problem in orthonormal coordinates, as a QR factorisation."""

    def __init__(self, reading: Reading) -> None:
        steps = min(reading.sound, len(reading.recipes) - 1)
        # A step that closed the space leaves the last row 0. The residual goes to the last column.
        both = np.zeros((steps + 1, steps + 1), reading.recipes.dtype)
        both[: reading.sound] = reading.factor @ reading.recipes[: reading.sound, : steps + 1]
        both = np.concatenate([both[:, 1:], both[:, :1]], axis=1)
        self._triangle = scipy.linalg.get_lapack_funcs("geqrf", [both])(both)[0]

    def shares(self) -> np.ndarray:
        """The residual's norm after each step, as a share of the first one."""
        norms = np.hypot.accumulate(abs(self._triangle[::-1, -1]))[::-1]
        return norms[1:] / norms[0]

    def best_factors(self, steps: int) -> np.ndarray:
        """Of the first vectors, for the least residual."""
        upper, wanted = self._triangle[:steps, :steps], self._triangle[:steps, -1:]
        condition, solve = scipy.linalg.get_lapack_funcs(["trcon", "trtrs"], [upper])
        if condition(upper)[0] > 1e-12:
            return solve(upper, wanted)[0]
        return scipy.linalg.lstsq(np.triu(upper), wanted, lapack_driver="gelsy")[0]


def _is_too_skew(reading: Reading, dtype: np.dtype) -> bool:
    """Whether the basis would cost a cycle's correction over a quarter of its digits."""
    if reading.sound < len(reading.recipes):
        return True
    return not abs(inverse_of_upper(reading.factor)).max() < np.finfo(dtype).eps ** -0.25


class _Arnoldi:
    def __init__(self, executor: Executor, system: System, restart: int) -> None:
        self.system, self.restart, b = system, restart, system.b
        self.basis = Basis(executor, b.size, restart + 1, b.dtype)
        self._between = None if system.M is None else executor.empty(b.size, b.dtype)
        self.gain, self.steps, self._rate = 0.0, 0, 1.0
        self.may_be_local = system.is_native and self.basis.favours_local

    def _step(self, j: int, locally: bool) -> None:
        system, rows = self.system, self.basis.rows
        if self._between is None:
            system.A.apply(rows[j], rows[j + 1])
        else:
            system.A.apply(rows[j], self._between)
            system.precondition(self._between, rows[j + 1])
        self.gain = self.gain or 1 / power_of_two_near(norm_of(rows[j + 1]))
        self.basis.orthogonalise(j + 1, self.gain, locally)

    def _batch(self, wanted: float) -> int:
        """The steps that should shrink the residual so far, but no more than were made so far."""
        if not self.system.is_native:
            return 1
        is_foreseen = 0 < self._rate < 1 and wanted > 0
        needed = math.log(wanted) / math.log(self._rate) if is_foreseen else math.inf
        return int(min(needed + 2, max(4, self.steps)))

    def _extended(self, earlier: int, made: int, locally: bool) -> Reading:
        for j in range(earlier, made):
            self._step(j, locally)
        if not locally:
            return self.basis.read(made + 1)
        reading = self.basis.read(made + 1, most_overlap=1)
        self.may_be_local = not _is_too_skew(reading, self.basis.dtype)
        return reading if self.may_be_local else self._extended(0, made, False)

    def cycle(self, wanted: float, limit: int, report: Any) -> np.ndarray | None:
        """From the residual in row 0, until it has shrunk by `wanted`. None after NaN."""
        self.basis.orthogonalise(0)
        made, share = 0, 1.0
        is_far = self.steps > 0 and min(1, self._rate) ** (2 * self.restart) > wanted
        while True:
            earlier, made = made, min(limit, made + self._batch(wanted / share))
            reading = self._extended(earlier, made, is_far and self.may_be_local)
            if not reading.sound or not np.isfinite(reading.recipes[:, : reading.sound + 1]).all():
                return None
            shares = (small := _SmallProblem(reading)).shares()
            used = 1 + int(np.count_nonzero(shares[:-1] > wanted))
            for later in shares[earlier:used] if report else ():
                report(float(later))
            self._rate = float(shares[used - 1] / share) ** (1 / max(1, used - earlier))
            share, self.steps = float(shares[used - 1]), self.steps + used - earlier
            if share <= wanted or made == limit:
                return small.best_factors(used)


def _by_scipy(
    system: System, x: Array | None, rtol: float, atol: float, cycles: Cycles
) -> tuple[Array, int]:
    dtype, scale = system.b.dtype, scale_for_scipy(system.b)
    options: dict[str, Any] = {"restart": cycles.restart, "maxiter": cycles.most_cycles}
    if after_cycle := cycles.after_cycle:
        options |= {"callback": lambda x: after_cycle(times(x, scale, dtype)), "callback_type": "x"}
    elif cycles.after_step:
        kind = "pr_norm" if cycles.most_steps == math.inf else "legacy"
        options |= {"callback": cycles.after_step, "callback_type": kind}
    A, M = (action and action.for_scipy(dtype) for action in (system.A, system.M))
    b, x = (v if v is None else times(v, 1 / scale, dtype) for v in (system.b, x))
    with np.errstate(all="ignore"):
        x, info = scipy.sparse.linalg.gmres(A, b, x, rtol=rtol, atol=atol / scale, M=M, **options)
    return times(x, scale, dtype), info


def solve_in_cycles(
    system: System, x: Array | None, rtol: float, atol: float, cycles: Cycles
) -> tuple[Array, int]:
    executor, b, size = system.A.place, system.b, norm_of(system.b)
    if not isinstance(executor, Executor) and 0 < size < math.inf and cycles.most_cycles > 0:
        try:
            return _by_scipy(system, x, rtol, atol, cycles)
        except NotFinite:
            return np.zeros_like(b) if x is None else x, int(Status.NOT_FINITE)
    goal = max(atol, rtol * size)
    if x is None or size == 0:
        x, r, error = executor.xp.zeros_like(b), b, size
    else:
        error = norm_of(r := system.residual(x))
    arnoldi, done, best, stalls, caution = None, 0, math.inf, 0, 1.0
    best_x = x  # on a singular system, rounding can make a cycle's x worse
    while math.isfinite(error + size):
        if error <= goal:
            return x, 0
        if done >= cycles.most_cycles or (arnoldi and arnoldi.steps >= cycles.most_steps):
            return best_x if system.M is None and error > best else x, max(1, cycles.most_cycles)
        assert isinstance(executor, Executor)
        arnoldi = arnoldi or _Arnoldi(executor, system, cycles.restart)
        scale, first = power_of_two_near(error), arnoldi.basis.rows[0]
        system.precondition(times(r, 1 / scale, b.dtype), first)
        seen = error  # the norm that GMRES lowers
        if system.M is not None:
            seen = norm_of(first) * scale
            first[...] = times(first, scale / power_of_two_near(seen), b.dtype)
            scale = power_of_two_near(seen)
        best, best_x, stalls = (seen, x, 0) if seen < best else (best, best_x, stalls + 1)
        if stalls == PATIENCE or seen == 0:
            return best_x, max(1, done)
        arnoldi.may_be_local &= not stalls

        def report(share: float, seen: float = seen) -> None:
            if cycles.after_step:
                cycles.after_step(np.float64(share * seen / size))

        limit = int(min(cycles.restart, cycles.most_steps - arnoldi.steps))
        before, wanted = arnoldi.steps, min(caution, goal / error)
        factors = arnoldi.cycle(wanted, limit, cycles.after_step and report)
        if factors is None:
            break
        x = x + times(arnoldi.basis.combined(factors)[0], scale * arnoldi.gain, b.dtype)
        error, done = norm_of(r := system.residual(x)), done + 1
        # A cycle that ended early and still fell short makes the next one aim lower.
        caution = caution / 4 if arnoldi.steps - before < limit else min(1, 1.5 * caution)
        if cycles.after_cycle:
            cycles.after_cycle(system.A.to_caller(x))
    return x, int(Status.NOT_FINITE)
