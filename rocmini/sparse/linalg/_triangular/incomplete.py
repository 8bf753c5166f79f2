"""ILU(0): the LU factors of a matrix with no fill-in, as an operator that solves with them."""

import bisect
import functools
import itertools
from typing import Any

import numpy as np

from rocmini.primitives.reductions import first_true
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.importing import scipy
from rocmini.runtime.locating import locate
from rocmini.runtime.versions import PICKLE_VERSION, check_version
from rocmini.runtime.waiting import FIRST_CALL, before_waiting
from rocmini.sparse._common.pattern import positions
from rocmini.sparse._spmv.operator import HostProducts, NativeOperator
from rocmini.sparse._spmv.update import Update, View
from rocmini.sparse.building.diagonals import eye_array
from rocmini.sparse.building.triangles import tril, triu

from .levels import level_kernel
from .superlu import solve_on_host
from .triangles import Substitutions, substitution, triangle_of

plan_factoring = functools.cache(functools.partial(level_kernel, "factor_levels"))


def factor_in_place(matrix: Any) -> None:
    """Overwrites a canonical CSR matrix with L below its diagonal, and U on and above it."""
    backend, values, pattern = matrix._stored()
    steps = backend.xp.arange(pattern.columns)
    diagonals = positions(backend, pattern.indices, pattern.indptr, steps, steps)
    if (row := first_true(backend, diagonals < 0)) is not None:
        raise RuntimeError(f"Factor is exactly singular: A stores no diagonal entry in row {row}")
    if not isinstance(backend, Executor):
        _factor_on_host(values, pattern.indices, pattern.indptr, diagonals)
    elif steps.size:
        lower = triangle_of(backend, pattern, False, True)
        kernel = plan_factoring(values.dtype, pattern.indices.dtype, backend.target.wave)
        arrays = lower.order, pattern.indptr, pattern.indices, diagonals, values
        for levels, count, blocks in lower.schedule.launches:
            backend.launch(kernel, blocks, levels, count, blocks, *arrays)
    if (row := first_true(backend, values.take(diagonals) == 0)) is not None:
        raise RuntimeError(f"Factor is exactly singular: the pivot of row {row} is zero")


def _factor_on_host(values: Array, indices: Array, indptr: Array, diagonals: Array) -> None:
    """SciPy has no ILU(0)."""
    items, columns, starts, pivots = (a.tolist() for a in (values, indices, indptr, diagonals))
    for row, (start, stop) in enumerate(itertools.pairwise(starts)):
        positions_of = dict(zip(columns[start:stop], range(start, stop)))
        for at in range(start, pivots[row]):
            above = columns[at]
            multiplier = items[at] = items[at] / items[pivots[above]]
            matches: Any = range(first := pivots[above] + 1, end := starts[above + 1])
            if len(matches) > 8 * (stop - at):  # search, so that a long row is not quadratic
                found = (bisect.bisect_left(columns, c, first, end) for c in columns[at + 1 : stop])
                matches = {match for match in found if match < end}
            for match in matches:
                if columns[match] in positions_of:
                    items[positions_of[columns[match]]] -= multiplier * items[match]
        if items[pivots[row]] == 0:
            break
    values[...] = items


class IncompleteLU(NativeOperator):
    """What `ilu0` returns. ``M @ b`` solves ``L @ U @ x = b``, for a vector or a block."""

    __module__ = "rocmini.sparse.linalg"

    def __init__(self, factors: Any) -> None:
        self._factors, self._shape = factors, factors.shape
        self._solvers: dict[Any, Any] = {}

    @property
    def dtype(self) -> np.dtype:
        """The dtype of the factors."""
        return self._factors.dtype

    @property
    def L(self) -> Any:
        """The lower factor, with its diagonal of ones, as a new ``csr_array``."""
        with self._backend().scope():
            ones = eye_array(self._shape[0], dtype=bool, device=self.device)
            return tril(self._factors, -1, "csr") + ones

    @property
    def U(self) -> Any:
        """The upper factor, as a new ``csr_array``."""
        return triu(self._factors, format="csr")

    def solve(self, b: Any) -> Array:
        """``M @ b``, under SciPy's name for it. It synchronizes only if b is on the host.

        Parameters
        ----------
        b : array_like
            A vector, or a block of them as columns.

        Returns
        -------
        array
            A new one, on b's device.
        """
        return self @ b

    def _backend(self) -> Backend:
        return locate("A", self._factors.data)[0]

    def _substitutions(self, executor: Executor, view: View, dtype: np.dtype) -> Substitutions:
        if (key := (executor.target.wave, view, dtype)) not in self._solvers:
            before_waiting(FIRST_CALL)
            factors, steps = self._factors._stored(), []
            for is_lower in (True, False):
                unit_diagonal = is_lower != view.transposed
                steps.append(substitution(executor, factors, view, is_lower, dtype, unit_diagonal))
            solver = Substitutions(steps)
            executor.synchronize()  # other streams may use it at once
            self._solvers.setdefault(key, solver)
        return self._solvers[key]

    def _launch(self, executor: Executor, update: Update) -> None:
        solver = self._substitutions(executor, update.view, update.x.dtype)
        update.finish(executor, solver(executor, update.x))

    def _on_host(self) -> HostProducts:
        return HostProducts(self._solve_on_host)

    def _solve_on_host(self, x: Array, view: View) -> Array:
        if "host" not in self._solvers:
            # Factorising a triangle in natural order costs little, and gives SuperLU's fast solves.
            options = {"permc_spec": "NATURAL", "diag_pivot_thresh": 0}
            triangles = (f.get().tocsc() for f in (self.L, self.U))
            self._solvers["host"] = [scipy.sparse.linalg.splu(f, **options) for f in triangles]
        x = x.conj() if view.conjugated else x
        for factor in self._solvers["host"][:: -1 if view.transposed else 1]:
            x = solve_on_host(factor, self.dtype, x, "T" if view.transposed else "N")
        return x.conj() if view.conjugated else x

    def __getstate__(self) -> dict[str, Any]:
        return {"version": PICKLE_VERSION, "factors": self._factors}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, self)
        IncompleteLU.__init__(self, state["factors"])

    def __repr__(self) -> str:
        return f"<ILU(0) of shape {self.shape} and {self.dtype}, with {self._factors.nnz} entries>"
