"""Runs a Krylov method, and reports success only after a look at the true residual."""

import math

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse.linalg._problem.systems import System
from rocmini.sparse.linalg._problem.tolerances import norm_of, power_of_two_near, times

from .runs import Callback, Run, run_kernels, run_scipy
from .stages import Method, Status

PATIENCE = 3  # restarts in a row that may fail to lower the true residual
_TRIAL = 100  # the fewest iterations that test whether a residual is the least there is
_BREAKDOWNS = Status.ZERO_RHO, Status.ZERO_DIVISOR


class Drifted(int):
    """A positive `info` although the recurrence's own residual met the goal."""


def solve(
    method: Method,
    system: System,
    x: Array | None,
    rtol: float,
    atol: float,
    maxiter: int,
    callback: Callback,
) -> tuple[Array, int]:
    """The recurrence's residual drifts from the true one, so a run that falls short restarts."""
    place, b = system.A.place, system.b
    size = norm_of(b)
    goal = target = max(atol, rtol * size)
    if x is None or size == 0:
        x, r = place.xp.zeros(b.shape, b.dtype), b
    else:
        r = system.residual(x)
    status, done, best, stalls, breakdowns = int(Status.RUNNING), 0, math.inf, 0, 0
    least: tuple[Array, float] | None = None  # an x that seemed to have the least residual
    while True:
        error = size if r is b else norm_of(r)
        if least and not error < 0.99 * least[1]:
            return least[0], done
        if not math.isfinite(error + size):
            return x, int(Status.NOT_FINITE)
        if error <= goal:
            return x, 0
        if status == Status.INDEFINITE:
            raise ValueError("M must be positive definite, and is an indefinite preconditioner")
        best, stalls = min(best, error), stalls + 1 if error > 0.9 * best else 0
        is_curable = method.has_shadow and status in _BREAKDOWNS
        is_final = not is_curable and status not in (Status.RUNNING, Status.CONVERGED)
        limit = maxiter - done
        if status == Status.LEAST_SQUARES and not least and limit > 0:
            least, done, stalls, breakdowns = (x.copy(), error), max(1, done), 0, 1
            limit = min(limit, max(done, _TRIAL))
        elif is_final or limit <= 0 or stalls == PATIENCE:
            x = least[0] if least and error > least[1] / 2 else x
            return x, status if status < 0 else (Drifted if target < goal else int)(max(1, done))
        breakdowns += is_curable
        # A run sees a residual of about 1, whose products neither overflow nor vanish.
        scale = power_of_two_near(error)
        scaled = times(r, 1 / scale, b.dtype)
        run = Run(x, scaled, scale, target / scale, limit, callback, breakdowns)
        runner = run_kernels if isinstance(place, Executor) else run_scipy
        status, iterations = runner(method, system, run)
        r, done = system.residual(x), done + iterations
        target = goal / 2 if status == Status.CONVERGED else target
