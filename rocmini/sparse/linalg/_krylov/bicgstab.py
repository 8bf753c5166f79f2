"""BiCGSTAB. An iteration is seven kernels, which move the matrix twice and 22 vectors."""

from collections.abc import Callable, Iterator
from enum import IntEnum

from rocmini.runtime.executor import Array
from rocmini.sparse.linalg._problem.host_dot import host_dot

from .methods import HostIteration, Method, Status, Subproblem, divisor
from .stages import Preconditioner, Stages


class Stage(IntEnum):
    START = 0
    HALF_STEP = 1
    FULL_STEP = 2
    DIRECTION = 3


def _start(stages: Stages, problem: Subproblem, x: Array, spare: Array) -> Callable[[], None]:
    system, r, empty_like = stages.system, problem.r, stages.executor.xp.empty_like
    is_general = stages.preconditioner == Preconditioner.OTHER
    p, q, shadow, t = r.copy(), empty_like(r), problem.shadow(), empty_like(r)
    p_hat, z = (None, None) if system.M is None else (system.preconditioned(p), empty_like(r))
    vectors = x, spare, r, p, q, z, system.diagonal, shadow, t, p_hat
    stages.dots(r, shadow)
    stages.run(Stage.START, vectors)

    def iterate() -> None:
        system.A.apply(p if p_hat is None else p_hat, q)
        stages.dots(shadow, q)
        stages.run(Stage.HALF_STEP, vectors)
        if is_general:
            system.precondition(r, z)
        system.A.apply(r if z is None else z, t)
        stages.dots(t, r)
        stages.run(Stage.FULL_STEP, vectors)
        stages.run(Stage.DIRECTION, vectors)
        if is_general:
            system.precondition(p, p_hat)

    return iterate


def _on_host(problem: Subproblem) -> Iterator[HostIteration]:
    r, shadow, x, p = problem.r, problem.shadow(), 0, problem.r
    rho = divisor(host_dot(shadow, r), Status.ZERO_RHO)
    while True:
        q = problem.product(p_hat := problem.system.preconditioned(p))
        alpha = rho / divisor(host_dot(shadow, q), Status.ZERO_DIVISOR)
        t = problem.product(z := problem.system.preconditioned(r := r - alpha * q))
        omega = host_dot(t, r) / square if (square := host_dot(t, t)) else 0.0
        x, r = x + alpha * p_hat + omega * z, r - omega * t
        yield HostIteration(x, host_dot(r, r).real)
        previous, rho = rho, divisor(host_dot(shadow, r), Status.ZERO_RHO)
        p = r + rho / previous * (alpha / divisor(omega, Status.ZERO_DIVISOR)) * (p - omega * q)


BICGSTAB = Method("bicgstab", Stage, ("rho", "alpha", "omega"), _start, _on_host, has_shadow=True)
