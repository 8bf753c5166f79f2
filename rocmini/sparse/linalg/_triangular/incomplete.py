"""ILU(0): the factors of a matrix on its own pattern, as an operator that solves with them."""

import bisect
import functools
import itertools
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from rocmini.runtime.dispatch import locate
from rocmini.runtime.executor import Array, Executor, Place
from rocmini.runtime.waiting import FIRST_CALL, before_waiting
from rocmini.sparse._primitives.pattern import positions
from rocmini.sparse._primitives.tallies import first_true
from rocmini.sparse._spmv.operator import NativeOperator
from rocmini.sparse._spmv.update import Update, View, one_and_zero

from .levels import level_kernel
from .superlu import solved_on_host
from .triangles import Substitutions, substitution, triangle_of

plan_factoring = functools.cache(functools.partial(level_kernel, "factor_levels"))


def factor_in_place(matrix: Any) -> None:
    """Canonical CSR becomes L below its diagonal, and U on it and above."""
    place, values, pattern = matrix._stored()
    steps = place.xp.arange(pattern.columns)
    diagonals = positions(place, pattern.indices, pattern.indptr, steps, steps)
    if (row := first_true(place, diagonals < 0)) is not None:
        raise RuntimeError(f"Factor is exactly singular: A stores no diagonal entry in row {row}")
    if not isinstance(place, Executor):
        _factor_on_host(values, pattern.indices, pattern.indptr, diagonals)
    elif steps.size:
        lower = triangle_of(place, pattern, False, True)
        kernel = plan_factoring(values.dtype, pattern.indices.dtype, place.target.wave)
        arrays = lower.order, pattern.indptr, pattern.indices, diagonals, values
        for levels, count, blocks in lower.schedule.launches():
            place.launch(kernel, blocks, levels, count, blocks, *arrays)
    if (row := first_true(place, values.take(diagonals) == 0)) is not None:
        raise RuntimeError(f"Factor is exactly singular: the pivot of row {row} is zero")


def _factor_on_host(values: Array, indices: Array, indptr: Array, diagonals: Array) -> None:
    """SciPy has no ILU(0)."""
    items, columns, starts, pivots = (a.tolist() for a in (values, indices, indptr, diagonals))
    for row, (start, stop) in enumerate(itertools.pairwise(starts)):
        places = dict(zip(columns[start:stop], range(start, stop)))
        for at in range(start, pivots[row]):
            above = columns[at]
            multiple = items[at] = items[at] / items[pivots[above]]
            matches: Any = range(first := pivots[above] + 1, end := starts[above + 1])
            if len(matches) > 8 * (stop - at):  # a long row must not cost its square
                found = (bisect.bisect_left(columns, c, first, end) for c in columns[at + 1 : stop])
                matches = {match for match in found if match < end}
            for match in matches:
                if columns[match] in places:
                    items[places[columns[match]]] -= multiple * items[match]
        if items[pivots[row]] == 0:
            break
    values[...] = items


class IncompleteLU(NativeOperator):
    """What `ilu0` returns. ``M @ b`` solves ``L @ U @ x = b``, for a vector or a block."""

    def __init__(self, factors: Any) -> None:
        self._factors, self._shape = factors, factors.shape
        self._solvers: dict[Any, Any] = {}

    @property
    def dtype(self) -> np.dtype:
        """Of the factors."""
        return self._factors.dtype

    @property
    def L(self) -> Any:
        """The lower factor, with its diagonal of ones, as a new ``csr_array``."""
        below = _triangle(self._factors, lambda row, column: column < row)
        return below + _triangle(self._factors, lambda row, column: column == row).astype(bool)

    @property
    def U(self) -> Any:
        """The upper factor, as a new ``csr_array``."""
        return _triangle(self._factors, lambda row, column: column >= row)

    def solve(self, b: Any) -> Array:
        """``M @ b``, under the name that SciPy's factors have for it.

        Parameters
        ----------
        b : array_like
            A vector, or a block of them as columns.

        Returns
        -------
        array
            A new one, where b is.

        Notes
        -----
        Waits for the GPU only at the first solve of each kind, or if b is on the host.
        """
        return self @ b

    def _place(self) -> Place:
        return locate("A", self._factors.data)[0]

    def _substitutions(self, executor: Executor, view: View, dtype: np.dtype) -> Substitutions:
        if (key := (executor.target.wave, view, dtype)) not in self._solvers:
            before_waiting(FIRST_CALL)
            factors, steps = self._factors._stored(), []
            for is_lower in (True, False):
                has_ones = is_lower != view.transposed
                steps.append(substitution(executor, factors, view, is_lower, dtype, has_ones))
            solver = Substitutions(steps)
            executor.synchronize()  # other streams may use it at once
            self._solvers.setdefault(key, solver)
        return self._solvers[key]

    def _launch(self, executor: Executor, update: Update) -> None:
        x, y, alpha, beta, view, _ = update
        solved = self._substitutions(executor, view, x.dtype)(executor, x)
        one, zero = one_and_zero(x.dtype)
        solved = solved if alpha is one else alpha * solved
        y[...] = solved if beta is zero else solved + executor.xp.where(beta == 0, 0, beta * y)

    def _on_host(self) -> Any:
        if "host" not in self._solvers:
            # Factorising a triangle in its own order costs little, and gives SuperLU's fast solves.
            options = {"permc_spec": "NATURAL", "diag_pivot_thresh": 0}
            pair = (scipy.sparse.linalg.splu(f.get().tocsc(), **options) for f in (self.L, self.U))
            self._solvers["host"] = _HostSolves(self.dtype, self.shape, tuple(pair))
        return self._solvers["host"]

    def __reduce__(self) -> tuple[Any, ...]:
        return IncompleteLU, (self._factors,)

    def __repr__(self) -> str:
        return f"<ILU(0) of shape {self.shape} and {self.dtype}, with {self._factors.nnz} entries>"


def _triangle(matrix: Any, keeps: Any) -> Any:
    with matrix._place().scope():
        csr = matrix._stored()
        _, _, row, column, *_ = csr.triplets()
        return matrix._from_csr(csr.where(keeps(row, column)), False).copy()


class _HostSolves(scipy.sparse.linalg.LinearOperator):
    """With as much of a matrix's interface as a product on the host needs."""

    def __init__(
        self, dtype: Any, shape: Any, pair: Any, trans: str = "N", conjugates: bool = False
    ) -> None:
        super().__init__(dtype, shape)
        self._pair, self._trans, self._conjugates = pair, trans, conjugates

    def _matmat(self, x: Array) -> Array:
        x = x.conj() if self._conjugates else x
        for factor in self._pair:
            x = solved_on_host(factor, self.dtype, x, self._trans)
        return x.conj() if self._conjugates else x

    def _transpose(self) -> "_HostSolves":
        trans = "T" if self._trans == "N" else "N"
        return _HostSolves(self.dtype, self.shape, self._pair[::-1], trans, self._conjugates)

    def conj(self, copy: bool = False) -> "_HostSolves":
        return _HostSolves(self.dtype, self.shape, self._pair, self._trans, not self._conjugates)

    def _adjoint(self) -> "_HostSolves":
        return self._transpose().conj()
