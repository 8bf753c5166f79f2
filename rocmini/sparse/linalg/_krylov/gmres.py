"""Restarted GMRES, preconditioned on the left. A step is three kernels.

The device builds the Arnoldi basis and its Hessenberg matrix. The host downloads that a few times
in the first cycle and once in each later one, and solves the small least-squares problem.

Step j moves the matrix and 2j + 7 vectors. While many cycles remain, a vector is orthogonalised
against only the last two, and a step moves about 10; the Krylov space and the minimiser are the
same. If that basis is ill-conditioned, this and all later cycles use full orthogonalisation.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.executor import Array
from rocmini.runtime.importing import scipy
from rocmini.sparse.linalg._basis.basis import BasisState, inverse_of_upper
from rocmini.sparse.linalg._basis.on_host import make_basis
from rocmini.sparse.linalg._problem.scaling import power_of_two_near, scale_by
from rocmini.sparse.linalg._problem.systems import Iterate, System

from .methods import Status
from .restarts import DRIFT, MAX_STALLS

# With a foreign operator, batches grow by one step in this many, to solve fewer small problems.
_STEPS_PER_EXTRA_STEP = 64


class GmresOptions(NamedTuple):
    restart: int
    max_cycles: int
    max_steps: float
    after_step: Callable[[float], Any] | None  # takes the preconditioned residual's relative norm
    after_cycle: Callable[[Array], Any] | None


class _Hessenberg:
    """The Hessenberg least-squares problem in orthonormal coordinates, as a QR factorisation."""

    def __init__(self, state: BasisState) -> None:
        steps = min(state.n_valid, len(state.coefficients) - 1)
        # After a lucky breakdown the last row is 0. The right-hand side goes in the last column.
        both = np.zeros((steps + 1, steps + 1), state.coefficients.dtype)
        both[: state.n_valid] = state.factor @ state.coefficients[: state.n_valid, : steps + 1]
        both = np.concatenate([both[:, 1:], both[:, :1]], axis=1)
        self._triangle = scipy.linalg.get_lapack_funcs("geqrf", [both])(both)[0]
        norms = np.hypot.accumulate(abs(self._triangle[::-1, -1]))[::-1]
        self.residuals = norms[1:] / norms[0]  # the relative residual after each step

    def solve(self, steps: int) -> np.ndarray:
        """The coefficients of the first `steps` basis vectors that minimise the residual."""
        upper, rhs = self._triangle[:steps, :steps], self._triangle[:steps, -1:]
        condition, solve = scipy.linalg.get_lapack_funcs(["trcon", "trtrs"], [upper])
        if condition(upper)[0] > 1e-12:
            return solve(upper, rhs)[0]
        return scipy.linalg.lstsq(np.triu(upper), rhs, lapack_driver="gelsy")[0]


def _is_ill_conditioned(state: BasisState, dtype: np.dtype) -> bool:
    """Whether loss of orthogonality would cost a cycle's correction a quarter of its digits."""
    if state.n_valid < len(state.coefficients):
        return True
    return not abs(inverse_of_upper(state.factor)).max() < np.finfo(dtype).eps ** -0.25


class _Arnoldi:
    def __init__(self, system: System, restart: int) -> None:
        self.system, self.restart, b = system, restart, system.b
        self.basis = make_basis(system.A.backend, b.size, restart + 1, b.dtype)
        self._scratch = None if system.M is None else system.A.backend.empty(b.size, b.dtype)
        self.op_scale, self.steps, self._rate = 0.0, 0, 1.0
        self.may_be_local = system.is_native and self.basis.favours_local

    def _step(self, j: int, locally: bool) -> None:
        system, rows = self.system, self.basis.rows
        if self._scratch is None:
            system.A.apply(rows[j], rows[j + 1])
        else:
            system.A.apply(rows[j], self._scratch)
            system.precondition(self._scratch, rows[j + 1])
        self.op_scale = self.op_scale or 1 / power_of_two_near(norm2(rows[j + 1]))
        self.basis.orthogonalise(j + 1, self.op_scale, locally)

    def _batch_size(self, taken: int, reduction: float) -> int:
        """The steps predicted to reach this reduction, but no more than were taken so far."""
        if not self.system.is_native:
            return 1 + taken // _STEPS_PER_EXTRA_STEP
        is_predictable = 0 < self._rate < 1 and reduction > 0
        needed = math.log(reduction) / math.log(self._rate) if is_predictable else math.inf
        return int(min(needed + 2, max(4, self.steps)))

    def _extend(self, earlier: int, taken: int, locally: bool) -> BasisState:
        for j in range(earlier, taken):
            self._step(j, locally)
        if not locally:
            return self.basis.read(taken + 1)
        state = self.basis.read(taken + 1, max_overlap=1)
        self.may_be_local = not _is_ill_conditioned(state, self.basis.dtype)
        return state if self.may_be_local else self._extend(0, taken, False)

    def cycle(self, reduction: float, limit: int, report: Any) -> _Hessenberg | None:
        """Reduces the residual in row 0 by `reduction`, within `limit` steps. None after NaN."""
        self.basis.orthogonalise(0)
        taken, relative = 0, 1.0
        is_far = self.steps > 0 and min(1, self._rate) ** (2 * self.restart) > reduction
        while True:
            batch = self._batch_size(taken, reduction / relative)
            earlier, taken = taken, min(limit, taken + batch)
            state = self._extend(earlier, taken, is_far and self.may_be_local)
            valid = state.n_valid
            if not valid or not np.isfinite(state.coefficients[:, : valid + 1]).all():
                return None
            residuals = (problem := _Hessenberg(state)).residuals
            used = 1 + int(np.count_nonzero(residuals[:-1] > reduction))
            for later in residuals[earlier:used] if report else ():
                report(float(later))
            self._rate = float(residuals[used - 1] / relative) ** (1 / max(1, used - earlier))
            relative, self.steps = float(residuals[used - 1]), self.steps + used - earlier
            if relative <= reduction or taken == limit:
                problem.residuals = residuals[:used]
                return problem

    def update(self, start: Iterate, coefs: np.ndarray, scale: float) -> Iterate:
        with np.errstate(all="ignore"):
            step = scale_by(self.basis.combine(coefs)[0], scale * self.op_scale, self.basis.dtype)
            return self.system.evaluate(start.plus(step))


def _precondition(system: System, iterate: Iterate) -> tuple[float, Array, float]:
    """GMRES minimises the norm of `M @ r`. Returns that norm, `M @ r / r_scale`, and r_scale."""
    if system.M is None or not math.isfinite(iterate.r_norm):
        return iterate.r_norm, iterate.r, 1
    r_scale = power_of_two_near(iterate.r_norm)
    vector = system.preconditioned(scale_by(iterate.r, 1 / r_scale, system.b.dtype))
    return norm2(vector) * r_scale, vector, r_scale


def restarted_gmres(
    system: System, x0: Array | None, rtol: float, atol: float, options: GmresOptions
) -> tuple[Array, int]:
    current, b_norm = system.initial_iterate(x0)
    best, threshold, cached = current, max(atol, rtol * b_norm), None
    arnoldi, done, min_norm, stalls, tightening = None, 0, math.inf, 0, 1.0
    while math.isfinite(current.r_norm + b_norm):
        if current.r_norm <= threshold:
            return system.x_of(current), 0
        if done >= options.max_cycles or (arnoldi and arnoldi.steps >= options.max_steps):
            return system.x_of(best), max(1, options.max_cycles)
        arnoldi = arnoldi or _Arnoldi(system, options.restart)
        start, (norm, vector, r_scale) = current, cached or _precondition(system, current)
        min_norm, stalls = (norm, 0) if norm < min_norm else (min_norm, stalls + 1)
        if stalls == MAX_STALLS or norm == 0:
            return system.x_of(best), max(1, done)
        arnoldi.may_be_local &= not stalls
        scale = power_of_two_near(norm)
        arnoldi.basis.rows[0][...] = scale_by(vector, r_scale / scale, system.b.dtype)

        def report(relative: float, norm: float = norm) -> None:
            if options.after_step:
                options.after_step(np.float64(relative * norm / b_norm))

        limit = int(min(options.restart, options.max_steps - arnoldi.steps))
        reduction = min(tightening, threshold / start.r_norm)
        problem = arnoldi.cycle(reduction, limit, options.after_step and report)
        if problem is None:
            break
        used, done = len(problem.residuals), done + 1
        current = arnoldi.update(start, problem.solve(used), scale)
        if not current.r_norm <= threshold:
            reached = (cached := _precondition(system, current))[0] / norm
            # On a singular system rounding spoils the later steps, so earlier ones may be better.
            for steps, relative in enumerate(problem.residuals[:-1].tolist(), 1):
                if not reached <= DRIFT * relative:
                    earlier = arnoldi.update(start, problem.solve(steps), scale)
                    if math.isfinite(earlier.r_norm) and not current.r_norm <= earlier.r_norm:
                        current, cached = earlier, None
        best = current if current.r_norm <= best.r_norm else best
        # If a cycle met its own tolerance but the true residual did not, the next one is stricter.
        tightening = tightening / 4 if used < limit else min(1, 1.5 * tightening)
        if options.after_cycle:
            options.after_cycle(system.A.to_caller(current.x))
    return system.x_of(best), int(Status.NOT_FINITE)
