"""The levels of a hierarchy, and the cycle through them."""

import functools
import math
from typing import NamedTuple

import numpy as np

from rocmini.runtime.executor import Array, Executor, Program
from rocmini.runtime.spec import Kernel, Scratch, Step
from rocmini.sparse._matrix.matrix import from_csr
from rocmini.sparse._storage.entries import Csr
from rocmini.sparse.linalg._problem.row_products import (
    BLOCK_COLUMNS,
    has_hubs,
    lanes_for,
    row_grid,
    row_kernel,
)


@functools.cache
def plan_relaxing(value: np.dtype, dtype: np.dtype, index: np.dtype, columns: int = 1) -> Kernel:
    return row_kernel("relax", "_multigrid/kernels/relax.cu", value, dtype, index, columns)


class Relaxer:
    """A matrix, prepared for computing `base + step * weights * (b - A @ x)`."""

    def __init__(self, A: Csr) -> None:
        self.matrix, backend = A, A.backend
        if isinstance(backend, Executor):
            self._lanes = lanes_for(A, backend.target.wave)
            self._balanced = from_csr(A, False, False) if has_hubs(backend, A) else None
            self._programs: dict[tuple[np.dtype, tuple[int, ...], bool], Program] = {}
        else:
            self._on_host = A.to_scipy()

    def __call__(
        self, step: float, x: Array, b: Array = None, weights: Array = None, base: Array = None
    ) -> Array:
        """A new vector or block. None is zero for x, b and `base`, and one for `weights`."""
        backend, like = self.matrix.backend, b if x is None else x
        if not isinstance(backend, Executor):
            y = (0 if b is None else b) - (0 if x is None else self._on_host @ x)
            y = step * (y if weights is None else (weights * np.transpose(y)).T)
            return y if base is None else base + y
        multiplies = x is not None and self._balanced is None
        if x is not None and self._balanced is not None:
            x = self._balanced @ x
        if (program := self._programs.get(key := (like.dtype, like.shape[1:], multiplies))) is None:
            program = self._programs[key] = self._bound(backend, *key)
        slots = {"x": x, "b": b, "weights": weights, "base": base, "step": np.float64(step)}
        program(slots)
        return slots["y"]

    def _bound(
        self, executor: Executor, dtype: np.dtype, widths: tuple[int, ...], multiplies: bool
    ) -> Program:
        """A cycle on small levels is bound by Python's time, so each form is planned once."""
        (_, data, pattern), rows, width = self.matrix, self.matrix.shape[0], math.prod(widths)
        columns = BLOCK_COLUMNS if widths else 1
        blocks, lane_bits = row_grid(rows, width, columns, self._lanes if multiplies else 1)
        step = Step(
            plan_relaxing(data.dtype, dtype, pattern.indices.dtype, columns),
            blocks,
            ("x", "b", "weights", "base", "y", "step"),
            (data, pattern.indices, pattern.indptr if multiplies else None, rows, width, lane_bits),
            (Scratch("y", (rows, *widths), dtype),),
        )
        return executor.bind([step])

    def adjoint(self) -> "Relaxer":
        transposed = self.matrix.transposed()
        return Relaxer(transposed._replace(data=transposed.data.conj()))


Sweeps = list[tuple[float, Array]]  # each is a step and the weights of a Jacobi iteration


class Level(NamedTuple):
    """The coarsest has no P and R. It has an inverse if it is small, and else is only smoothed."""

    A: Relaxer
    before: Sweeps
    after: Sweeps
    P: Relaxer | None = None
    R: Relaxer | None = None
    inverse: Relaxer | None = None
    visits: int = 1  # to the next level, for each visit to this one

    def adjoint(self) -> "Level":
        if self.inverse:
            return self._replace(inverse=self.inverse.adjoint())
        before, after = (
            [(step, weights.conj()) for step, weights in reversed(sweeps)]
            for sweeps in (self.after, self.before)
        )
        P, R = (transfer and transfer.adjoint() for transfer in (self.R, self.P))
        return Level(self.A.adjoint(), before, after, P, R, None, self.visits)


def cycle(levels: list[Level], b: Array, x: Array = None) -> Array:
    """Improves x, or zero. b is in C order, with a dtype at least as wide as the matrices'."""
    A, before, after, P, R, inverse, visits = levels[0]
    if inverse:
        return inverse(-1, b)
    for step, weights in before:
        x = A(step, x, b, weights, x)
    if P and R:
        residual, correction = R(-1, A(1, x, b)), None
        for _ in range(visits):
            correction = cycle(levels[1:], residual, correction)
        x = P(-1, correction, base=x)
    for step, weights in after:
        x = A(step, x, b, weights, x)
    return x
