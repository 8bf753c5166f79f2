"""One run of a Krylov method from a residual: on rocmini's kernels, or by SciPy on the host."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse.linalg

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse.linalg._problem.systems import System

from .minres import MINRES, flatness
from .stages import Method, Stages, Status, batch_size

Callback = Callable[[Array], Any] | None


class Run(NamedTuple):
    """Iterations from the residual `scale * r`, which are added to x."""

    x: Array
    r: Array
    scale: float
    target: float  # for the norm of r
    limit: int
    callback: Callback
    breakdowns: int  # of earlier runs


def run_kernels(method: Method, system: System, run: Run) -> tuple[int, int]:
    """The status, and the iterations made."""
    assert isinstance(system.A.place, Executor)
    x, r, scale, target, limit, callback, breakdowns = run
    stages = Stages(system.A.place, method, system, target, scale, breakdowns)
    iterate = method.start(stages, x, r)
    status, done = int(Status.RUNNING), 0
    while status == Status.RUNNING and done < limit:
        for _ in range(batch_size(done, limit, system.is_native and callback is None)):
            iterate()
        state, earlier = stages.progress(), done
        status, done = state["status"], state["iterations"]
        if callback is not None and done > earlier:
            callback(system.A.to_caller(x))
    return status, done


class _Stop(Exception):
    pass


def run_scipy(method: Method, system: System, run: Run) -> tuple[int, int]:
    x, r, scale, target, limit, callback, breakdowns = run
    start, done, left = x.copy(), 0, r
    options = {"rtol": 0, "atol": max(target, 1e-30)}
    # SciPy's MINRES has no goal for the residual, and no complex numbers: those go as pairs.
    seen_as = np.finfo(x.dtype).dtype if method is MINRES else x.dtype
    if method is MINRES:
        options = {"rtol": flatness(target, x.dtype, breakdowns)}

    def as_ours(vector: Array) -> Array:
        return np.ascontiguousarray(vector, seen_as).view(x.dtype)

    def is_flat(residual: Array, slack: float = 1) -> bool:
        steepness = np.linalg.norm(system.A(residual)) / np.linalg.norm(system.A(r))
        return not steepness > slack * options["rtol"] * np.linalg.norm(residual)

    def step(correction: Array) -> None:
        nonlocal done, left
        if not np.isfinite(correction).all():  # SciPy would go on to `maxiter`
            raise _Stop(Status.NOT_FINITE)
        correction = as_ours(correction)
        if method is MINRES:
            before, left = left, r - system.A(correction)
            if done and np.linalg.norm(left) > 0.99 * np.linalg.norm(before) and is_flat(before):
                raise _Stop(Status.LEAST_SQUARES)
        x[...], done = start + np.float64(scale) * correction, done + 1
        if callback is not None:
            callback(x)
        if method is MINRES and np.linalg.norm(left) <= target:
            raise _Stop(Status.CONVERGED)

    def operator(action: Any) -> Any:
        def product(vector: Array) -> Array:
            return np.ascontiguousarray(action(as_ours(vector)), x.dtype).view(seen_as)

        shape = (len(r.view(seen_as)),) * 2
        return action and scipy.sparse.linalg.LinearOperator(shape, product, dtype=seen_as)

    routine = getattr(scipy.sparse.linalg, method.name)
    A, M = operator(system.A), operator(system.M)
    try:
        with np.errstate(all="ignore"):
            found, info = routine(A, r.view(seen_as), maxiter=limit, M=M, callback=step, **options)
    except _Stop as stop:
        return int(stop.args[0]), done
    x[...] = start + np.float64(scale) * as_ours(found)
    if method is MINRES and not info and is_flat(r - system.A(as_ours(found)), 100):
        return int(Status.LEAST_SQUARES), max(1, done)
    return min(info, Status.CONVERGED), max(1, done)
