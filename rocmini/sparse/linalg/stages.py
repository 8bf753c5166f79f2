"""The iterations of CG and BiCGSTAB as kernel launches, with every scalar on the device."""

import functools
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...runtime.executor import Array, Executor
from ...runtime.integers import ceil_div
from ...runtime.spec import Kernel
from ..update import wide_dtype
from .systems import System

_THREADS = 512
_MOST_SHARES = 8192  # that every block adds up for itself


class Stage(IntEnum):  # as in krylov.cu
    DOTS = 0
    GATHER = 1
    START = 2
    CG_RESIDUAL = 3
    CG_DIRECTION = 4
    HALF_STEP = 5
    FULL_STEP = 6
    NEW_DIRECTION = 7


class Preconditioner(IntEnum):
    NONE = 0
    DIAGONAL = 1
    OTHER = 2


class Vectors(NamedTuple):
    x: Array = None
    r: Array = None
    p: Array = None
    q: Array = None
    z: Array = None
    diagonal: Array = None
    shadow: Array = None
    t: Array = None
    p_hat: Array = None


@functools.cache
def plan_stage(stage: Stage, preconditioner: Preconditioner, dtype: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"krylov_{stage.name.lower()}_{dtype.name}",
        "sparse/linalg/kernels/krylov.cu",
        threads=_THREADS,
        lds_bytes=4 * 16 * _THREADS // wave,
        WAVE=wave,
        STAGE=int(stage),
        PRECONDITIONER=int(preconditioner if stage > Stage.START else 0),
        T=dtype,
        Wide=wide_dtype(dtype),
    )


class Stages:
    """Launches stages in turn. Each reads the state and the shares that the last one wrote."""

    def __init__(self, executor: Executor, system: System, target: float, scale: float) -> None:
        self.executor, self.system, n = executor, system, len(system.b)
        self.preconditioner = Preconditioner(
            0 if system.M is None else 2 if system.diagonal is None else 1
        )
        self._blocks = min(ceil_div(n, 2 * _THREADS), 4 * executor.target.compute_units)
        self._states = list(executor.xp.zeros((2, 8), np.int64))
        self._shares = list(executor.empty((2, 2 * self._blocks), wide_dtype(system.b.dtype)))
        self._fixed = n, np.float64(target * target), np.float64(scale)

    def run(self, stage: Stage, vectors: Vectors, given: Array | None = None) -> None:
        """`given` takes the place of the last stage's shares."""
        executor, states, shares = self.executor, self._states, self._shares
        kernel = plan_stage(stage, self.preconditioner, self.system.b.dtype, executor.target.wave)
        sums = (shares[0], self._blocks) if given is None else (given, given.size)
        executor.launcher(kernel)(self._blocks, (*states, *sums, shares[1], *self._fixed, *vectors))
        states.reverse()
        shares.reverse()

    def dots(self, a: Array, b: Array) -> None:
        """Leaves the shares of vdot(a, b) and vdot(a, a)."""
        self.run(Stage.DOTS, Vectors(r=a, z=b))

    def progress(self) -> tuple[int, int]:
        """The status and the iterations made. Waits for the device."""
        status, iterations = self._states[0].tolist()[:2]
        return status, iterations


def start_cg(stages: Stages, x: Array, r: Array) -> Callable[[], None]:
    """Returns the iteration: three kernels, which move the matrix once and ten vectors."""
    system, empty_like = stages.system, stages.executor.xp.empty_like
    is_general = stages.preconditioner == Preconditioner.OTHER
    p, q = system.preconditioned(r), empty_like(r)
    vectors = Vectors(x, r, p, q, empty_like(r) if is_general else None, system.diagonal)
    stages.dots(r, p)
    stages.run(Stage.START, vectors)

    def iterate() -> None:
        shares = system.A.apply(p, q, with_dot=True)
        if shares is None:
            stages.dots(p, q)
        elif shares.size > _MOST_SHARES:
            stages.run(Stage.GATHER, vectors, shares)
            shares = None
        stages.run(Stage.CG_RESIDUAL, vectors, shares)
        if is_general:
            system.precondition(r, vectors.z)
            stages.dots(r, vectors.z)
        stages.run(Stage.CG_DIRECTION, vectors)

    return iterate


def start_bicgstab(stages: Stages, x: Array, r: Array) -> Callable[[], None]:
    system, empty_like = stages.system, stages.executor.xp.empty_like
    is_general = stages.preconditioner == Preconditioner.OTHER
    p, q, shadow, t = r.copy(), empty_like(r), r.copy(), empty_like(r)
    p_hat, z = (None, None) if system.M is None else (system.preconditioned(p), empty_like(r))
    vectors = Vectors(x, r, p, q, z, system.diagonal, shadow, t, p_hat)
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
        stages.run(Stage.NEW_DIRECTION, vectors)
        if is_general:
            system.precondition(p, p_hat)

    return iterate
