"""Conjugate gradients. An iteration is three kernels that move the matrix once and ten vectors."""

from collections.abc import Callable
from enum import IntEnum

from rocmini.runtime.executor import Array

from .stages import Method, Preconditioner, Stages


class Stage(IntEnum):
    START = 0
    RESIDUAL = 1
    DIRECTION = 2


def _start(stages: Stages, x: Array, r: Array) -> Callable[[], None]:
    system, empty = stages.system, stages.executor.empty
    p, q = system.preconditioned(r), empty(r.size, r.dtype)
    z = empty(r.size, r.dtype) if stages.preconditioner == Preconditioner.OTHER else None
    vectors = x, r, p, q, z, system.diagonal
    stages.dots(r, p)
    stages.run(Stage.START, vectors)

    def iterate() -> None:
        stages.run(Stage.RESIDUAL, vectors, stages.product_and_dot(p, q))
        if z is not None:
            system.precondition(r, z)
            stages.dots(r, z)
        stages.run(Stage.DIRECTION, vectors)

    return iterate


CG = Method("cg", ("rho", "alpha"), _start)
