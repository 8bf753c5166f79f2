"""MINRES. An iteration is three kernels that move the matrix once and 14 vectors."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from rocmini.runtime.executor import Array

from .stages import Method, Preconditioner, Stages


class Stage(IntEnum):
    START = 0
    LANCZOS = 1
    STEP = 2
    JUDGE = 3


def flatness(target: float, dtype: np.dtype, breakdowns: int) -> float:
    """A residual with `norm(A @ r) <= flatness * norm(A) * norm(r)` counts as the least there is.

    Past that point the iterates of a singular system grow without bound. Later runs find out
    whether it was only ill-conditioned.
    """
    limits = np.finfo(dtype)
    target = 0 if breakdowns else target
    return max(10 * float(limits.eps), min(target, 1e-7 if limits.bits > 32 else 1e-5))


def _start(stages: Stages, x: Array, r: Array) -> Callable[[], None]:
    system, xp = stages.system, stages.executor.xp
    is_plain = system.M is None
    z = system.preconditioned(r) if stages.preconditioner == Preconditioner.OTHER else None
    v, q = system.preconditioned(r), xp.empty_like(r)
    flat = np.float64(flatness(stages.target, r.dtype, stages.breakdowns))
    fixed = x, None if is_plain else r, v, q, z, system.diagonal, flat
    # Each iteration writes the next Lanczos vector and the next direction over the older ones.
    turning = [r if is_plain else r.copy(), *(xp.zeros_like(r) for _ in range(3))]
    stages.dots(r, v)
    stages.run(Stage.START, (*turning, *fixed))

    def iterate() -> None:
        u, older_u, w, older_w = turning
        vectors = u, older_u, w, older_w, *fixed
        stages.run(Stage.LANCZOS, vectors, stages.product_and_dot(v, q))
        if z is not None:
            system.precondition(older_u, z)
            stages.dots(older_u, z)
        stages.run(Stage.STEP, vectors)
        if not is_plain:
            stages.run(Stage.JUDGE, vectors)
        turning[:] = older_u, u, older_w, w

    return iterate


_SCALARS = "beta older_beta alpha residual cosine sine next_delta next_epsilon norm"
MINRES = Method("minres", tuple(_SCALARS.split()), _start, has_real_scalars=True)
