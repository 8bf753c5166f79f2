"""MINRES. An iteration is three kernels that move the matrix once and 14 vectors."""

import math
from collections.abc import Callable, Iterator
from enum import IntEnum

import numpy as np

from rocmini.runtime.executor import Array
from rocmini.sparse.linalg._problem.host_dot import host_dot

from .methods import Halt, HostIteration, Method, Status, Subproblem, divisor
from .stages import Preconditioner, Stages


class Stage(IntEnum):
    START = 0
    LANCZOS = 1
    STEP = 2
    CHECK = 3


def _lsq_tolerance(problem: Subproblem) -> float:
    """x counts as a least-squares solution once `norm(A @ r) <= lsq_tol * norm(A) * norm(r)`.

    Past that point the iterates of a singular system grow without bound. A restart with a smaller
    tolerance then finds out whether A was only ill-conditioned.
    """
    limits, target = np.finfo(problem.r.dtype), 0 if problem.breakdowns else problem.target
    return max(10 * float(limits.eps), min(target, 1e-7 if limits.bits > 32 else 1e-5))


def _start(stages: Stages, problem: Subproblem, x: Array, spare: Array) -> Callable[[], None]:
    system, r, xp = stages.system, problem.r, stages.executor.xp
    is_plain = system.M is None
    z = system.preconditioned(r) if stages.preconditioner == Preconditioner.OTHER else None
    v, q = system.preconditioned(r), xp.empty_like(r)
    lsq_tol = np.float64(_lsq_tolerance(problem))
    fixed = x, spare, None if is_plain else r, v, q, z, system.diagonal, lsq_tol
    # Each iteration writes the next Lanczos vector and the next direction over the older ones.
    rotating = [r if is_plain else r.copy(), *(xp.zeros_like(r) for _ in range(3))]
    stages.dots(r, v)
    stages.run(Stage.START, (*rotating, *fixed))

    def iterate() -> None:
        u, older_u, w, older_w = rotating
        vectors = u, older_u, w, older_w, *fixed
        stages.run(Stage.LANCZOS, vectors, stages.product_and_dot(v, q))
        if z is not None:
            system.precondition(older_u, z)
            stages.dots(older_u, z)
        stages.run(Stage.STEP, vectors)
        if not is_plain:
            stages.run(Stage.CHECK, vectors)
        rotating[:] = older_u, u, older_w, w

    return iterate


def _m_norm(u: Array, z: Array) -> float:
    """The M-norm of u, given `z = M @ u`."""
    if not 0 <= (square := host_dot(u, z).real) < math.inf:
        raise Halt(Status.INDEFINITE if -math.inf < square < 0 else Status.NOT_FINITE)
    return math.sqrt(square)


def _on_host(problem: Subproblem) -> Iterator[HostIteration]:
    r = u = problem.r
    z, lsq_tol = problem.system.preconditioned(r), _lsq_tolerance(problem)
    beta = residual = divisor(_m_norm(u, z), Status.INDEFINITE)
    x = older_u = w = older_w = sine = next_delta = next_epsilon = norm = 0.0
    cosine, older_beta = -1.0, math.inf
    while beta:
        q = problem.product(v := z / beta)
        alpha = host_dot(v, q).real
        u, older_u = q - alpha / beta * u - beta / older_beta * older_u, u
        beta, older_beta = _m_norm(u, z := problem.system.preconditioned(u)), beta
        delta, pivot = cosine * next_delta + sine * alpha, sine * next_delta - cosine * alpha
        epsilon, next_epsilon, next_delta = next_epsilon, sine * beta, -cosine * beta
        if 0 < (norm := max(norm, math.hypot(alpha, beta))) < 2.0**-450:
            raise Halt(Status.NOT_FINITE)
        if math.hypot(pivot, next_delta) <= lsq_tol * norm:
            raise Halt(Status.LEAST_SQUARES)
        length = math.hypot(pivot, beta)
        cosine, sine = pivot / length, beta / length
        phi, residual = cosine * residual, sine * residual
        w, older_w = (v - delta * w - epsilon * older_w) / length, w
        x, r = x + phi * w, sine * sine * r - phi / length * u
        yield HostIteration(x, residual**2 if problem.system.M is None else host_dot(r, r).real)
    raise Halt(Status.CONVERGED)


_SCALARS = "beta older_beta alpha residual cosine sine next_delta next_epsilon norm"
MINRES = Method(
    "minres",
    Stage,
    tuple(_SCALARS.split()),
    _start,
    _on_host,
    has_real_scalars=True,
    fuses_dot=True,
)
