"""Conjugate gradients. An iteration is three kernels that move the matrix once and ten vectors."""

from collections.abc import Callable, Iterator
from enum import IntEnum

from rocmini.runtime.executor import Array
from rocmini.sparse.linalg._problem.host_dot import host_dot

from .methods import HostIteration, Method, Status, Subproblem, divisor
from .stages import Preconditioner, Stages


class Stage(IntEnum):
    START = 0
    RESIDUAL = 1
    DIRECTION = 2


def _start(stages: Stages, problem: Subproblem, x: Array, spare: Array) -> Callable[[], None]:
    system, r, empty = stages.system, problem.r, stages.executor.empty
    p, q = system.preconditioned(r), empty(r.size, r.dtype)
    z = empty(r.size, r.dtype) if stages.preconditioner == Preconditioner.OTHER else None
    vectors = x, spare, r, p, q, z, system.diagonal
    stages.dots(r, p)
    stages.run(Stage.START, vectors)

    def iterate() -> None:
        stages.run(Stage.RESIDUAL, vectors, stages.product_and_dot(p, q))
        if z is not None:
            system.precondition(r, z)
            stages.dots(r, z)
        stages.run(Stage.DIRECTION, vectors)

    return iterate


def _on_host(problem: Subproblem) -> Iterator[HostIteration]:
    r, x, p, rho, signs = problem.r, 0, 0, 1.0, set()
    while True:
        z = problem.system.preconditioned(r)
        previous, rho = rho, divisor(host_dot(r, z), Status.ZERO_RHO)
        q = problem.product(p := z + rho / previous * p)
        alpha = rho / divisor(host_dot(p, q), Status.ZERO_DIVISOR)
        x, r = x + alpha * p, r - alpha * q
        signs.add(alpha.real < 0)
        yield HostIteration(x, host_dot(r, r).real, lowers_error=len(signs) == 1)


CG = Method("cg", Stage, ("rho", "alpha"), _start, _on_host, fuses_dot=True, lowers_error=True)
