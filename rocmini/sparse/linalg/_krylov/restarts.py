"""Restarts a Krylov method from the true residual until that converges, and keeps the best x."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse.linalg._problem.scaling import (
    operator_scale,
    power_of_two_near,
    scale_by,
    scaled_operator,
)
from rocmini.sparse.linalg._problem.systems import Iterate, System, sensitivity

from .methods import Method, Status, Subproblem
from .recurrences import DeviceRecurrence, HostRecurrence, Progress
from .stages import batch_size, compile_stages

MAX_STALLS = 3  # consecutive restarts that may fail to reduce the true residual
DRIFT = 1.01  # past this ratio of true to updated residual, the latter may pick the wrong best x
_MIN_TRIAL_ITERATIONS = 100  # to confirm a least-squares solution
_NEAR = 10  # an x this much longer than one with nearly as small a residual is mostly rounding
_OSCILLATION = 1.25  # within this ratio of the smallest residual, a later x of CG is the better one
_ROUNDING = 2  # in eps: about ten times the residual that rounding x alone would leave
_MAX_ROUNDING = 0.01  # relative to norm(b): a larger residual is never put down to rounding
_BREAKDOWNS = Status.ZERO_RHO, Status.ZERO_DIVISOR, Status.NOT_FINITE

Callback = Callable[[Array], Any] | None


class Solution(NamedTuple):
    x: Array
    info: int
    is_rounding_limited: bool = False  # no x of its dtype could meet the tolerance


class _Cycle(NamedTuple):
    """A restart cycle, which computes a correction to `start`. It is enough to replay the cycle."""

    method: Method
    system: System
    scaled: System  # what the method iterates on: its A is `op_scale` times the system's
    op_scale: float
    start: Iterate
    target: float
    breakdowns: int
    history: list[Progress]  # one for each synchronization, with unscaled residual norms

    def rescale(self, a_scale: float, m_scale: float) -> "_Cycle":
        A, M, _, b, _ = self.system
        scaled = System(scaled_operator(A, a_scale), M and scaled_operator(M, m_scale), None, b)
        return self._replace(scaled=scaled, op_scale=a_scale)

    def _begin(self) -> tuple[DeviceRecurrence | HostRecurrence, float]:
        """The residual is scaled to a norm of about 1, against overflow and underflow."""
        scale = power_of_two_near(self.start.r_norm)
        r = scale_by(self.start.r, 1 / scale, self.system.b.dtype)
        problem = Subproblem(self.scaled, r, self.target / scale, self.breakdowns)
        if isinstance(backend := self.system.A.backend, Executor):
            return DeviceRecurrence(backend, self.method, problem, scale * self.op_scale), scale
        return HostRecurrence(self.method, problem, scale * self.op_scale), scale

    def iterate(self, limit: int, callback: Callback) -> tuple[Array, Array]:
        """Returns the correction with the smallest updated residual, and the last correction."""
        (recurrence, scale), progress = self._begin(), Progress()
        may_run_ahead = self.scaled.is_native and callback is None
        while progress.status == Status.RUNNING and (done := progress.iterations) < limit:
            progress = recurrence.advance(batch_size(done, limit, may_run_ahead))
            self.history.append(progress._replace(min_norm=progress.min_norm * scale))
            if callback is not None and progress.iterations > done:
                callback(self.system.A.to_caller(self.start.plus(recurrence.x())))
        best = recurrence.x(best=True)
        return best, best if progress.is_best else recurrence.x()

    def replay(self, level: float) -> Iterator[Iterate]:
        """Yields the start, then the iterates from a residual of `level` until that drifts."""
        yield self.start
        if self.history[-1].min_norm > level:
            return
        recurrence, scale = self._begin()
        progress = recurrence.progress
        for earlier in self.history:
            if earlier.min_norm > level:
                progress = recurrence.advance(earlier.iterations - progress.iterations)
        last = self.history[-1].iterations
        while progress.status == Status.RUNNING and progress.iterations < last:
            progress = recurrence.advance(1)
            if (min_norm := progress.min_norm * scale) <= level:
                yield (found := self.system.evaluate(self.start.plus(recurrence.x().copy())))
                if progress.is_best and not found.r_norm <= 2 * min_norm:
                    return


class _Monitor:
    """Tracks the true residuals at the ends of the cycles, and the best iterate."""

    def __init__(self, system: System, x0: Array | None, rtol: float, atol: float) -> None:
        self._system, (self.best, self.b_norm) = system, system.initial_iterate(x0)
        self.threshold = max(atol, rtol * self.b_norm)
        self._eps = float(np.finfo(system.b.dtype).eps)
        self.stalls = 0
        self.lsq: Iterate | None = None  # what seemed to be a least-squares solution
        self._drifted: list[_Cycle] = []
        self._is_solvable = False  # an x with no rounding errors would meet the tolerance

    @property
    def is_done(self) -> bool:
        max_stalls = 1 if self._is_solvable else MAX_STALLS
        return self.best.r_norm <= self.threshold or self.stalls >= max_stalls

    @property
    def is_lsq_confirmed(self) -> bool:
        return self.lsq is not None and self.best.r_norm > 0.99 * self.lsq.r_norm

    def add(self, cycle: _Cycle, correction: Array) -> Iterate:
        system, start, end = self._system, cycle.start, cycle.history[-1]
        reached = system.evaluate(start.plus(correction)) if end.has_improved else start
        # Where A has an empty column, these methods can overflow x with no effect on the residual.
        if (
            cycle.method.has_shadow
            and end.min_norm > self.threshold
            and not _x_norm(reached) < math.inf
        ):
            reached = reached._replace(r_norm=math.nan)
        self.stalls = 0 if reached.r_norm <= 0.9 * self.best.r_norm else self.stalls + 1
        self.best = reached if reached.r_norm < self.best.r_norm else self.best
        if not reached.r_norm <= max(self.threshold, DRIFT * end.min_norm):
            self._drifted.append(cycle)
            if start.x is not None and not self._is_solvable:
                left = system._replace(b=start.r).evaluate(correction).r_norm
                self._is_solvable = left <= max(self.threshold, self._eps * self.b_norm)
        return reached

    def solution(self, failure: int) -> Solution:
        """Replays the cycles that drifted to find the best x, unless the system proved solvable.

        On a singular system x grows until rounding hides b, and the updated residual means nothing.
        """
        norms = []
        needs_replay = self.best.r_norm > self.threshold and not self._is_solvable
        for cycle in self._drifted if needs_replay else ():
            for found in cycle.replay(_NEAR * self.best.r_norm):
                if not (x_norm := _x_norm(found)) < math.inf:
                    break
                norms.append((found.r_norm, x_norm))
                self.best = found if found.r_norm < self.best.r_norm else self.best
        if self.best.r_norm <= self.threshold:
            return Solution(self._system.x_of(self.best), 0)
        best = self.lsq if self.lsq and self.is_lsq_confirmed else self.best
        as_good = [x_norm for r_norm, x_norm in norms if r_norm <= _NEAR * best.r_norm]
        has_blown_up = bool(as_good) and _x_norm(best) > _NEAR * min(as_good)
        is_limited = bool(self._drifted) and not has_blown_up and self._is_rounding(best)
        return Solution(self._system.x_of(best), failure, is_limited)

    def _is_rounding(self, found: Iterate) -> bool:
        """Whether the residual is at the attainable accuracy."""
        if found.x is None or found.r_norm > _MAX_ROUNDING * self.b_norm:
            return False
        terms = sensitivity(self._system.A, found.x) + self.b_norm
        return found.r_norm <= _ROUNDING * self._eps * terms


def _x_norm(iterate: Iterate) -> float:
    return 0 if iterate.x is None else norm2(iterate.x)


def _last_if_nearer(cycle: _Cycle, last: Array, maxiter: int) -> Array | None:
    """CG's last x at `maxiter`, if it has the smallest error though not the smallest residual.

    The residual oscillates, and for a smooth b grows at first. Growth by sqrt(n) is divergence.
    """
    system, start, end = cycle.system, cycle.start, cycle.history[-1]
    if end.is_best or not (end.lowers_error and end.iterations == maxiter < last.size):
        return None
    found, is_early = system.evaluate(start.plus(last)), end.min_norm > start.r_norm / 2
    bound = math.sqrt(last.size) * start.r_norm if is_early else _OSCILLATION * end.min_norm
    return found.x if cycle.target < found.r_norm <= bound else None


def solve(
    method: Method,
    system: System,
    x0: Array | None,
    rtol: float,
    atol: float,
    maxiter: int,
    callback: Callback,
) -> Solution:
    """The updated residual drifts from the true one, so a cycle that falls short is restarted."""
    compile_stages(method, system := system._replace(fuses_dot=method.fuses_dot))
    monitor, dtype = _Monitor(system, x0, rtol, atol), system.b.dtype
    if not math.isfinite(monitor.best.r_norm + monitor.b_norm):
        return Solution(system.x_of(monitor.best), int(Status.NOT_FINITE))
    cycle = _Cycle(method, system, system, 1.0, monitor.best, monitor.threshold, 0, [])
    status, done, limit, scales = int(Status.RUNNING), 0, maxiter, list[float]()
    while not monitor.is_done and done < maxiter:
        is_trial = status == Status.LEAST_SQUARES
        correction, last = cycle.iterate(min(limit, maxiter - done), callback)
        if (nearest := _last_if_nearer(cycle, last, maxiter)) is not None:
            return Solution(nearest, maxiter)
        reached, (status, steps, *_) = monitor.add(cycle, correction), cycle.history[-1]
        cycle, done, limit = cycle._replace(start=monitor.best, history=[]), done + steps, maxiter
        if reached.r_norm <= monitor.threshold or (is_trial and monitor.is_lsq_confirmed):
            break
        if not scales and (status < 0 or done < maxiter):
            scales = [operator_scale(action, dtype) for action in (system.A, system.M)]
            if math.isnan(sum(scales)):
                return Solution(system.x_of(monitor.best), int(Status.NOT_FINITE))
            # The squared norms of such operators' products come near overflow or underflow.
            if sum(abs(math.log2(scale)) for scale in scales) > np.finfo(dtype).maxexp // 3:
                cycle, status, monitor.stalls = cycle.rescale(*scales), int(Status.RUNNING), 0
        if status == Status.INDEFINITE:
            raise ValueError("M must be positive definite, and is an indefinite preconditioner")
        if status == Status.CONVERGED and math.isfinite(reached.r_norm):
            cycle = cycle._replace(start=reached, target=monitor.threshold / 2)
        elif status == Status.CONVERGED:
            return monitor.solution(int(Status.NOT_FINITE))
        elif status == Status.LEAST_SQUARES and not monitor.lsq:
            monitor.lsq, monitor.stalls, limit = monitor.best, 0, max(done, _MIN_TRIAL_ITERATIONS)
            cycle = cycle._replace(breakdowns=1)
        elif method.has_shadow and status in _BREAKDOWNS:
            cycle = cycle._replace(breakdowns=cycle.breakdowns + 1)
        elif status != Status.RUNNING:
            break
    # Iterates that diverge until they overflow are only a failure to converge.
    has_diverged = status == Status.NOT_FINITE and done > 0
    return monitor.solution(status if status < 0 and not has_diverged else max(1, done))
