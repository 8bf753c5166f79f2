"""Launches the stages of a Krylov method, with every scalar on the device."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from rocmini.runtime.declarations import I64, Repeated, Struct
from rocmini.runtime.executor import Array, Executor, Launch
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse._spmv.update import wide_dtype
from rocmini.sparse.linalg._problem.systems import System
from rocmini.sparse.linalg._problem.tolerances import noise

_THREADS = 512
_MOST_SHARES = 8192  # that every block adds up for itself


class Status(IntEnum):
    """The negative ones are a solver's `info`."""

    RUNNING = 0
    CONVERGED = 1
    LEAST_SQUARES = 2  # no x has a smaller residual
    NOT_FINITE = -1
    ZERO_RHO = -10
    ZERO_DIVISOR = -11
    INDEFINITE = -12  # of M


class Preconditioner(IntEnum):
    NONE = 0
    DIAGONAL = 1
    OTHER = 2


class SumStage(IntEnum):
    DOTS = 0
    GATHER = 1


@dataclass(frozen=True, eq=False)
class Method:
    """All that is particular to a solver. Its stages are in `kernels/{name}.cu`."""

    name: str  # also of SciPy's function, which the host calls
    scalars: tuple[str, ...]  # its `State`, after the status and the iterations
    start: Callable[..., Callable[[], None]]  # from the `Stages`, x and r, the iteration
    has_real_scalars: bool = False
    has_shadow: bool = False  # a vector whose choice decides whether it breaks down

    @functools.cache  # noqa: B019, since methods are few and never freed
    def state(self, dtype: np.dtype) -> Struct:
        kind = np.dtype(float) if self.has_real_scalars else wide_dtype(dtype)
        scalars = ((name, kind) for name in self.scalars)
        return Struct("State", (("status", I64), ("iterations", I64), *scalars))


@functools.lru_cache(None, typed=True)  # stages of different enums may be equal
def plan_stage(
    method: Method, stage: IntEnum, kind: Preconditioner, dtype: np.dtype, wave: int
) -> Kernel:
    name = "sums" if isinstance(stage, SumStage) else method.name
    sums = Repeated(Repeated(wide_dtype(dtype), _THREADS // wave), 2)
    return Kernel.of(
        f"{name}_{stage.name.lower()}_{dtype.name}",
        f"sparse/linalg/_krylov/kernels/{name}.cu",
        threads=_THREADS,
        declares=(type(stage), Status, Preconditioner, method.state(dtype)),
        lds=Struct.of("Sums", given=sums, left=sums),
        WAVE=wave,
        STAGE=int(stage),
        PRECONDITIONER=int(kind),
        T=dtype,
        Real=np.finfo(dtype).dtype,
        Wide=wide_dtype(dtype),
    )


class Stages:
    """Launches stages in turn. Each reads the state and the shares that the last one wrote."""

    def __init__(
        self,
        executor: Executor,
        method: Method,
        system: System,
        target: float = 0,
        scale: float = 1,
        breakdowns: int = 0,
    ) -> None:
        self.executor, self._method, self.system, n = executor, method, system, len(system.b)
        self.target, self.breakdowns = target, breakdowns
        self.preconditioner = Preconditioner(
            0 if system.M is None else 2 if system.diagonal is None else 1
        )
        most = executor.target.tuning.stage_blocks * executor.target.compute_units
        self._blocks = min(ceil_div(max(system.A.shape), 2 * _THREADS), most)
        self._state = method.state(system.b.dtype).dtype
        size, wide = self._state.itemsize, wide_dtype(system.b.dtype)
        self._states = [executor.xp.zeros(size, np.uint8), executor.empty(size, np.uint8)]
        self._shares = [executor.empty(2 * self._blocks, wide) for _ in range(2)]
        self._fixed = n, np.float64(target * target), np.float64(scale)
        self._launches: dict[str, Launch] = {}

    def run(self, stage: IntEnum, vectors: tuple[Array, ...], given: Array | None = None) -> None:
        """`given` takes the place of the last stage's shares."""
        states, shares = self._states, self._shares
        launch = self._launches.get(stage._name_) or self._launcher(stage)
        sums = (shares[0], self._blocks) if given is None else (given, given.size)
        launch(self._blocks, (*states, *sums, shares[1], *self._fixed, *vectors))
        states.reverse()
        shares.reverse()

    def _launcher(self, stage: IntEnum) -> Launch:
        is_plain = isinstance(stage, SumStage) or stage.name in ("START", "JUDGE")
        kind = Preconditioner.NONE if is_plain else self.preconditioner
        kernel = plan_stage(
            self._method, stage, kind, self.system.b.dtype, self.executor.target.wave
        )
        return self._launches.setdefault(stage.name, self.executor.launcher(kernel))

    def dots(self, a: Array, b: Array) -> None:
        """Leaves the shares of vdot(a, b) and vdot(a, a)."""
        self.run(SumStage.DOTS, (a, b))

    def product_and_dot(self, p: Array, q: Array) -> Array | None:
        """q = A p. Returns the shares of vdot(p, q), or leaves them for the next stage."""
        shares = self.system.A.apply(p, q, with_dot=True)
        if shares is None:
            self.dots(p, q)
        elif shares.size > _MOST_SHARES:
            self.run(SumStage.GATHER, (None, None), shares)
            return None
        return shares

    def shadow(self, r: Array) -> Array:
        """The residual itself, until a run has broken down."""
        if not self.breakdowns:
            return r.copy()
        return noise(self.executor, np.random.default_rng(self.breakdowns), r.size, r.dtype)

    def progress(self) -> dict[str, Any]:
        """The state, by name. Waits for the device."""
        (state,) = self.executor.download(self._states[0]).view(self._state)
        return dict(zip(self._state.names or (), state.item()))

    def resume(self, state: dict[str, Any]) -> None:
        """From this state. What it leaves out is 0."""
        record = np.zeros(1, self._state)
        for name, value in state.items():
            record[name] = value
        self._states[0] = self.executor.upload(record.view(np.uint8))


def batch_size(done: int, limit: int, may_run_ahead: bool) -> int:
    """Stages do nothing once the solve is over, so only the products of a batch can be wasted."""
    return min(limit - done, max(4 if done else 2, min(32, done // 4))) if may_run_ahead else 1
