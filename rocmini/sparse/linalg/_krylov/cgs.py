"""Conjugate gradients squared. An iteration is six kernels: the matrix twice, and 20 vectors."""

from collections.abc import Callable, Iterator

from rocmini.runtime.executor import Array
from rocmini.sparse.linalg._problem.host_dot import host_dot

from .bicgstab import Stage
from .methods import HostIteration, Method, Status, Subproblem, divisor
from .stages import Preconditioner, Stages


def _start(stages: Stages, problem: Subproblem, x: Array, spare: Array) -> Callable[[], None]:
    system, r, empty_like = stages.system, problem.r, stages.executor.xp.empty_like
    is_general = stages.preconditioner == Preconditioner.OTHER
    p, u, q, t, shadow = r.copy(), r.copy(), empty_like(r), empty_like(r), problem.shadow()
    z = None if system.M is None else system.preconditioned(p)
    vectors = x, spare, r, p, u, q, z, system.diagonal, shadow, t
    stages.dots(r, shadow)
    stages.run(Stage.START, vectors)

    def iterate() -> None:
        system.A.apply(p if z is None else z, t)
        stages.dots(shadow, t)
        stages.run(Stage.HALF_STEP, vectors)
        if is_general:
            system.precondition(u, z)
        system.A.apply(u if z is None else z, t)
        stages.run(Stage.FULL_STEP, vectors)
        stages.run(Stage.DIRECTION, vectors)
        if is_general:
            system.precondition(p, z)

    return iterate


def _on_host(problem: Subproblem) -> Iterator[HostIteration]:
    r, shadow, x, p, q, rho = problem.r, problem.shadow(), 0, 0, 0, 1.0
    while True:
        previous, rho = rho, divisor(host_dot(shadow, r), Status.ZERO_RHO)
        u = r + (beta := rho / previous) * q
        t = problem.product(problem.system.preconditioned(p := u + beta * (q + beta * p)))
        alpha = rho / divisor(host_dot(shadow, t), Status.ZERO_DIVISOR)
        z = problem.system.preconditioned(u + (q := u - alpha * t))
        x, r = x + alpha * z, r - alpha * problem.product(z)
        yield HostIteration(x, host_dot(r, r).real)


CGS = Method("cgs", Stage, ("rho", "alpha"), _start, _on_host, has_shadow=True)
