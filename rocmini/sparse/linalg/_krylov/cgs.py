"""Conjugate gradients squared. An iteration is six kernels: the matrix twice, and 20 vectors."""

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
    p, u, q, t, shadow = r.copy(), r.copy(), empty_like(r), empty_like(r), stages.shadow(r)
    z = None if system.M is None else system.preconditioned(p)
    vectors = x, r, p, u, q, z, system.diagonal, shadow, t
    stages.dots(shadow, r)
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


CGS = Method("cgs", ("rho", "alpha"), _start, has_shadow=True)
