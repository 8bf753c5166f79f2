"""CG and BiCGSTAB, which report success only after a look at the true residual."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse.linalg

from ...runtime.executor import Array, Executor
from ...runtime.integers import as_integer
from ..update import wide_dtype
from .operands import checked_operator
from .stages import Stages, start_bicgstab, start_cg
from .systems import System, settled, solving_place

_RUNNING, _CONVERGED, _NOT_FINITE = 0, 1, -1  # as in krylov.cu
_DEFAULT_RTOL = 1e-5
_PATIENCE = 3  # restarts in a row that may fail to lower the true residual

Callback = Callable[[Array], Any] | None

_NOTES = """

    As `scipy.sparse.linalg.{name}`; `tol` is another name for `rtol`. Returns `(x, info)`, with x
    where b is. `info` is 0 only if `norm(b - A @ x) <= max(rtol * norm(b), atol)`. It is the number
    of iterations if `maxiter` or the precision ran out, -1 after NaN or overflow, and -10 or -11
    after a breakdown. `callback(x)` makes the host wait for every iteration.
    """


def _solver(name: str, summary: str) -> Callable[..., tuple[Array, int]]:
    def solve(
        A: Any,
        b: Any,
        x0: Any = None,
        *,
        rtol: float = _DEFAULT_RTOL,
        atol: float = 0.0,
        maxiter: int | None = None,
        M: Any = None,
        callback: Callback = None,
        tol: float | None = None,
    ) -> tuple[Array, int]:
        rtol, atol = relative_tolerance(rtol, tol), tolerance("atol", 0 if atol is None else atol)
        A = checked_operator("A", A)
        maxiter = 10 * A.shape[0] if maxiter is None else as_integer("maxiter", maxiter)
        place = solving_place(A, b)
        with place.scope():
            system, x = settled(place, A, b, x0, M)
            x, info = _solve(name, system, x, rtol, atol, maxiter, callback)
            return system.A.to_caller(x), info

    solve.__name__ = solve.__qualname__ = name
    solve.__doc__ = summary + _NOTES.format(name=name)
    return solve


cg = _solver("cg", "Conjugate gradients, for a Hermitian positive definite A.")
bicgstab = _solver("bicgstab", "Stabilised biconjugate gradients, for any square A.")


def tolerance(name: str, value: Any) -> float:
    is_real = isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()
    if not (is_real and value >= 0):
        raise ValueError(f"{name} must be a real number that is not negative; got {value!r}")
    return float(value)


def relative_tolerance(rtol: Any, tol: Any) -> float:
    if tol is not None and rtol not in (_DEFAULT_RTOL, tol):
        raise TypeError(f"tol is another name for rtol; got both tol={tol} and rtol={rtol}")
    return tolerance("rtol", rtol) if tol is None else tolerance("tol", tol)


def norm_of(vector: Array) -> float:
    """Without BLAS."""
    sizes = abs(vector).astype(float, copy=False)
    with np.errstate(over="ignore"):
        norm = math.sqrt((sizes * sizes).sum())
    if (
        1e-150 < norm < 1e150
        or not 0 < (largest := float(sizes.max()) if sizes.size else 0) < math.inf
    ):
        return norm
    return largest * math.sqrt(((sizes / largest) ** 2).sum())


class _Run(NamedTuple):
    """Iterations from the residual `scale * r`, which are added to x."""

    x: Array
    r: Array
    scale: float
    target: float  # for the norm of r
    limit: int
    callback: Callback


def _solve(
    name: str,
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
    status, done, best, stalls = _RUNNING, 0, math.inf, 0
    while True:
        error = size if r is b else norm_of(r)
        if not math.isfinite(error + size):
            return x, _NOT_FINITE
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
            name, system, _Run(x, scaled, scale, target / scale, maxiter - done, callback)
        )
        r, done, target = system.residual(x), done + iterations, goal / 2


def _run_kernels(name: str, system: System, run: _Run) -> tuple[int, int]:
    assert isinstance(system.A.place, Executor)
    x, r, scale, target, limit, callback = run
    stages = Stages(system.A.place, system, target, scale)
    iterate = (start_cg if name == "cg" else start_bicgstab)(stages, x, r)
    # Stages do nothing once the solve is over, so only the products of a batch can be wasted.
    in_batches = system.is_native and callback is None
    status, done = _RUNNING, 0
    while status == _RUNNING and done < limit:
        for _ in range(min(limit - done, max(4, min(32, done // 4))) if in_batches else 1):
            iterate()
        earlier, (status, done) = done, stages.progress()
        if callback is not None and done > earlier:
            callback(system.A.to_caller(x))
    return status, done


class _NotFinite(Exception):
    pass


def _run_scipy(name: str, system: System, run: _Run) -> tuple[int, int]:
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
            solve = getattr(scipy.sparse.linalg, name)
            correction, info = solve(operator(system.A), r, **options)
    except _NotFinite:
        return _NOT_FINITE, done
    x[...] = start + np.float64(scale) * correction
    return min(info, _CONVERGED), max(1, done)
