"""BiCGSTAB. An iteration is seven kernels, which move the matrix twice and 22 vectors."""

from collections.abc import Callable
from enum import IntEnum

from rocmini.runtime.executor import Array

from .stages import Method, Preconditioner, Stages


class Stage(IntEnum):
    START = 0
    HALF_STEP = 1
    FULL_STEP = 2
    DIRECTION = 3


def _start(stages: Stages, x: Array, r: Array) -> Callable[[], None]:
    system, empty_like = stages.system, stages.executor.xp.empty_like
    is_general = stages.preconditioner == Preconditioner.OTHER
    p, q, shadow, t = r.copy(), empty_like(r), stages.shadow(r), empty_like(r)
    p_hat, z = (None, None) if system.M is None else (system.preconditioned(p), empty_like(r))
    vectors = x, r, p, q, z, system.diagonal, shadow, t, p_hat
    stages.dots(shadow, r)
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


BICGSTAB = Method("bicgstab", ("rho", "alpha", "omega"), _start, has_shadow=True)
