"""Runs a Krylov method, and reports success only after a look at the true residual."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse.linalg

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._spmv.update import wide_dtype
from rocmini.sparse.linalg._problem.systems import System
from rocmini.sparse.linalg._problem.tolerances import norm_of

from .stages import Method, Stages, Status

_PATIENCE = 3  # restarts in a row that may fail to lower the true residual

Callback = Callable[[Array], Any] | None


class _Run(NamedTuple):
    """Iterations from the residual `scale * r`, which are added to x."""

    x: Array
    r: Array
    scale: float
    target: float  # for the norm of r
    limit: int
    callback: Callback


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
        x, r = place.xp.zeros_like(b), b
    else:
        r = system.residual(x)
    status, done, best, stalls = int(Status.RUNNING), 0, math.inf, 0
    while True:
        error = size if r is b else norm_of(r)
        if not math.isfinite(error + size):
            return x, int(Status.NOT_FINITE)
        if error <= goal:
            return x, 0
        best, stalls = min(best, error), stalls + 1 if error > 0.9 * best else 0
        if status < 0 or done >= maxiter or stalls == _PATIENCE:
            return x, status if status < 0 else max(1, done)
        run = _run_kernels if isinstance(place, Executor) else _run_scipy
        # A run sees a residual of about 1, whose products neither overflow nor vanish.
        scale = 2.0 ** min(1023, max(-1000, math.frexp(error)[1]))
        scaled = (r.astype(wide_dtype(b.dtype), copy=False) / scale).astype(b.dtype, copy=False)
        status, iterations = run(
            method, system, _Run(x, scaled, scale, target / scale, maxiter - done, callback)
        )
        r, done, target = system.residual(x), done + iterations, goal / 2


def _run_kernels(method: Method, system: System, run: _Run) -> tuple[int, int]:
    assert isinstance(system.A.place, Executor)
    x, r, scale, target, limit, callback = run
    stages = Stages(system.A.place, method, system, target, scale)
    iterate = method.start(stages, x, r)
    # Stages do nothing once the solve is over, so only the products of a batch can be wasted.
    in_batches = system.is_native and callback is None
    status, done = int(Status.RUNNING), 0
    while status == Status.RUNNING and done < limit:
        for _ in range(min(limit - done, max(4, min(32, done // 4))) if in_batches else 1):
            iterate()
        earlier, (status, done) = done, stages.progress()
        if callback is not None and done > earlier:
            callback(system.A.to_caller(x))
    return status, done


class _NotFinite(Exception):
    pass


def _run_scipy(method: Method, system: System, run: _Run) -> tuple[int, int]:
    x, r, scale, target, limit, callback = run
    start, done = x.copy(), 0

    def step(correction: Array) -> None:
        nonlocal done
        if not np.isfinite(correction).all():  # SciPy would go on to `maxiter`
            raise _NotFinite
        x[...], done = start + np.float64(scale) * correction, done + 1
        if callback is not None:
            callback(x)

    def operator(action: Any) -> Any:
        return action and scipy.sparse.linalg.LinearOperator(
            (len(x), len(x)), action, dtype=x.dtype
        )

    options = {
        "rtol": 0,
        "atol": max(target, 1e-30),
        "maxiter": limit,
        "M": operator(system.M),
        "callback": step,
    }
    try:
        with np.errstate(all="ignore"):
            routine = getattr(scipy.sparse.linalg, method.name)
            correction, info = routine(operator(system.A), r, **options)
    except _NotFinite:
        return int(Status.NOT_FINITE), done
    x[...] = start + np.float64(scale) * correction
    return min(info, Status.CONVERGED), max(1, done)
