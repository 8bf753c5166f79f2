"""Launches the stages of a Krylov method, with every scalar on the device."""

import functools
from enum import IntEnum
from typing import Any

import numpy as np

from rocmini.primitives.reductions import SUM_OF_DIFFERENCES
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64, Repeated, Struct
from rocmini.runtime.executor import Array, Executor, Launch
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse.linalg._problem.scaling import SCALE
from rocmini.sparse.linalg._problem.systems import System

from .methods import Method, Status

_THREADS = 512
_MAX_PARTIALS = 8192  # partial sums that each block adds up itself; more are reduced first


class Preconditioner(IntEnum):
    NONE = 0
    DIAGONAL = 1
    OTHER = 2


class Flag(IntEnum):
    """The bits of a state's `flags`. They share a word, since the stages have no registers left."""

    IN_SPARE = 1  # the last x is in the spare buffer
    PAST_BEST = 2  # the best x is not the last, and is in the other buffer
    HAS_IMPROVED = 4  # the best x is not the initial one
    CHANGED_SIGN = 8  # in CG, the curvature has changed sign, so A is indefinite


class SumStage(IntEnum):
    DOTS = 0
    GATHER = 1


@functools.cache
def _state_of(method: Method, dtype: np.dtype) -> Struct:
    kind = np.dtype(float) if method.has_real_scalars else wide_dtype(dtype)
    common = Struct.of("Common", status=I32, flags=I32, iterations=I64, min_square=np.dtype(float))
    return Struct("State", (*common.fields, *((name, kind) for name in method.scalars)))


@functools.lru_cache(None, typed=True)  # stages of different enums may be equal
def plan_stage(
    method: Method, stage: IntEnum, kind: Preconditioner, dtype: np.dtype, wave: int
) -> Kernel:
    name = "sums" if isinstance(stage, SumStage) else method.name
    kind = Preconditioner.NONE if name == "sums" or stage.name in ("START", "CHECK") else kind
    sums = Repeated(Repeated(wide_dtype(dtype), _THREADS // wave), 2)
    return Kernel.of(
        f"{name}_{stage.name.lower()}_{dtype.name}",
        f"sparse/linalg/_krylov/kernels/{name}.cu",
        threads=_THREADS,
        declares=(type(stage), Status, Flag, Preconditioner, _state_of(method, dtype)),
        lds=Struct.of("Sums", incoming=sums, outgoing=sums),
        WAVE=wave,
        STAGE=int(stage),
        PRECONDITIONER=int(kind),
        T=dtype,
        Real=np.finfo(dtype).dtype,
        Wide=wide_dtype(dtype),
    )


def stage_kernels(
    method: Method, kind: Preconditioner, dtype: np.dtype, target: Target
) -> list[Kernel]:
    """A method's stages, and the kernels that begin and end each of its cycles."""
    stages = [SumStage.DOTS] * (method.on_host is not None) + [*method.stages]
    real = np.finfo(dtype).dtype
    return [
        SCALE.kernel("factor", N=real, R=real),
        *(plan_stage(method, stage, kind, dtype, target.wave) for stage in stages),
        SUM_OF_DIFFERENCES.kernel(np.dtype(float), S=real, R=np.dtype(float)),
    ]


def _kind_of(system: System) -> Preconditioner:
    return Preconditioner(0 if system.M is None else 2 if system.diagonal is None else 1)


def compile_stages(method: Method, system: System) -> None:
    """Starts on a method's kernels, while the first residual is computed."""
    system.A.backend.compile_ahead(stage_kernels, method, _kind_of(system), system.b.dtype)


class Stages:
    """Launches stages in turn. Each reads the state and partial sums that the last one wrote."""

    def __init__(
        self,
        executor: Executor,
        method: Method,
        system: System,
        target: float = 0,
        scale: float = 1,
    ) -> None:
        self.executor, self._method, self.system, n = executor, method, system, len(system.b)
        self.preconditioner = _kind_of(system)
        max_blocks = executor.target.tuning.stage_blocks * executor.target.compute_units
        self._blocks = min(ceil_div(max(system.A.shape), 2 * _THREADS), max_blocks)
        self._state = _state_of(method, system.b.dtype).dtype
        size, wide = self._state.itemsize, wide_dtype(system.b.dtype)
        self._states = [executor.xp.zeros(size, np.uint8), executor.empty(size, np.uint8)]
        self._partials = [executor.empty(2 * self._blocks, wide) for _ in range(2)]
        self._fixed = n, np.float64(target * target), np.float64(scale)
        self._launches: dict[str, Launch] = {}

    def run(self, stage: IntEnum, vectors: tuple[Array, ...], given: Array | None = None) -> None:
        """`given` replaces the partial sums of the previous stage."""
        states, partials = self._states, self._partials
        launch = self._launches.get(stage._name_) or self._launcher(stage)
        sums = (partials[0], self._blocks) if given is None else (given, given.size)
        launch(self._blocks, (*states, *sums, partials[1], *self._fixed, *vectors))
        states.reverse()
        partials.reverse()

    def _launcher(self, stage: IntEnum) -> Launch:
        dtype, wave = self.system.b.dtype, self.executor.target.wave
        kernel = plan_stage(self._method, stage, self.preconditioner, dtype, wave)
        return self._launches.setdefault(stage.name, self.executor.launcher(kernel))

    def dots(self, a: Array, b: Array) -> None:
        """Stores the partial sums of vdot(a, b) and vdot(a, a) for the next stage."""
        self.run(SumStage.DOTS, (a, b))

    def product_and_dot(self, p: Array, q: Array) -> Array | None:
        """q = A p. Returns the partial sums of vdot(p, q), or stores them for the next stage."""
        partials = self.system.A.apply(p, q, with_dot=True)
        if partials is None:
            self.dots(p, q)
        elif partials.size > _MAX_PARTIALS:
            self.run(SumStage.GATHER, (None, None), partials)
            return None
        return partials

    def progress(self) -> dict[str, Any]:
        """Downloads the state's fields, which synchronizes."""
        (state,) = self.executor.download(self._states[0]).view(self._state)
        return dict(zip(self._state.names or (), state.item()))

    def resume(self, state: dict[str, Any]) -> None:
        """Uploads this state. Missing fields are 0."""
        record = np.zeros(1, self._state)
        for name, value in state.items():
            record[name] = value
        self._states[0] = self.executor.upload(record.view(np.uint8))


def batch_size(done: int, limit: int, may_run_ahead: bool) -> int:
    """The iterations to queue at once. After convergence only their products cost anything."""
    return min(limit - done, max(4 if done else 2, min(32, done // 4))) if may_run_ahead else 1
