"""Chooses how to solve with SuperLU's factors, and when to analyse them for the GPU.

The choice depends on the factors and on the calls so far. No timing is involved, so a program's
results are reproducible.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._spmv.update import View
from rocmini.sparse._storage.entries import Csr

from . import costs
from .bands import MAX_THICKNESS, Bands, best_bands
from .costs import Size, Work
from .kernel_list import analysis_kernels
from .staged import StagedSolver, expected_work
from .tree import Tree, elimination_tree
from .triangles import Substitutions, substitution

_MARGIN = 1.5  # other machines have other costs, so the GPU must win by this factor
_THINNING = 8  # of bands whose inverses were too inaccurate
_LEAST_LAUNCHES = 8
_PEAK_MEMORY = 8  # of an analysis, as a multiple of the size of the factors

Solver = Callable[[Array], Array]


class Choice:
    """The solvers for SciPy's factors on one executor. Each is built when it is first chosen."""

    def __init__(self, executor: Executor, factors: Any, dtype: np.dtype) -> None:
        self._executor, self._factors, self._dtype = executor, factors, dtype
        self.size = Size(factors.shape[0], factors.nnz, dtype.itemsize)
        self._spent = {False: 0.0, True: 0.0}  # on the host, without and with transposing
        self._bands: dict[bool, Bands | None] = {}
        self._staged: dict[bool, StagedSolver] = {}
        self._by_levels: dict[tuple[str, np.dtype], Substitutions] = {}
        self._trips: dict[bool, int] = {}
        self._chosen: dict[tuple[str, np.dtype, int], Solver | None] = {}

    def solver(self, trans: str, dtype: np.dtype, columns: int) -> Solver | None:
        """For a right-hand side of this dtype. None if the host should solve for it."""
        if (key := (trans, dtype, columns)) in self._chosen:
            return self._chosen[key]
        fitted, size, is_transposed = costs.FITTED, self.size, trans != "N"
        columns *= 1 + (dtype.kind != self._dtype.kind)
        allowed = (on_host := fitted.on_host(size, columns)) / _MARGIN
        if allowed < fitted.staged(size, Work(_LEAST_LAUNCHES, size.entries), columns):
            return None
        self._spent[is_transposed] += on_host
        if self._spent[is_transposed] > on_host:  # so it is being repeated
            self._executor.compile_ahead(analysis_kernels, self._dtype)
        if self._spent[is_transposed] < fitted.analysis(size):
            return None
        needed = _PEAK_MEMORY * size.entries * size.entry_bytes
        if is_transposed not in self._bands and not self._executor.has_room_for(needed):
            return None
        return self._chosen.setdefault(key, self._fastest(trans, dtype, columns, allowed))

    def _fastest(self, trans: str, dtype: np.dtype, columns: int, allowed: float) -> Solver | None:
        """Builds the most promising solver, until one keeps its promise."""
        is_transposed = trans != "N"
        while True:
            staged = self._staged_seconds(is_transposed, columns)
            trips = self._trips.get(is_transposed) or 2 * self._tree.chain
            units = self._executor.target.compute_units
            by_levels = costs.FITTED.by_levels(self.size, trips, columns, units)
            if min(staged, by_levels) >= allowed:
                return None
            if staged <= by_levels:
                if solver := self._staged.get(is_transposed):
                    return functools.partial(solver, conjugates=trans == "H")
                self.stage(is_transposed)
            elif found := self._by_levels.get((trans, dtype)):
                return functools.partial(found, self._executor)
            else:
                found = self._by_levels[trans, dtype] = self.level_solver(trans, dtype)
                self._trips[is_transposed] = found.trips

    @functools.cached_property
    def _tree(self) -> Tree:
        self._executor.compile_ahead(analysis_kernels, self._dtype)
        return elimination_tree(self._executor, self._factors)

    def _cut(self, max_thickness: int) -> Bands | None:
        return best_bands(self._tree, self.size.entries, max_thickness, self._expected_seconds)

    def _next_bands(self, is_transposed: bool) -> Bands | None:
        if is_transposed not in self._bands:
            self._bands[is_transposed] = self._cut(MAX_THICKNESS)
        return self._bands[is_transposed]

    def _expected_seconds(self, bands: Bands, columns: int = 1) -> float:
        work = expected_work(bands, self.size.entries, self._dtype)
        return costs.FITTED.staged(self.size, work, columns)

    def _staged_seconds(self, is_transposed: bool, columns: int) -> float:
        if solver := self._staged.get(is_transposed):
            return costs.FITTED.staged(self.size, solver.work, columns)
        bands = self._next_bands(is_transposed)
        return self._expected_seconds(bands, columns) if bands else math.inf

    def stage(self, is_transposed: bool) -> StagedSolver | None:
        """Builds a staged solver. If that would be inaccurate, the next try has thinner bands."""
        if (bands := self._next_bands(is_transposed)) is None:
            return None
        solver = StagedSolver.of(self._executor, self._factors, self._tree, bands, is_transposed)
        if solver:
            return self._staged.setdefault(is_transposed, solver)
        thinner = max(bands.thicknesses) // _THINNING
        self._bands[is_transposed] = self._cut(thinner) if thinner > 1 else None
        return None

    def level_solver(self, trans: str, dtype: np.dtype) -> Substitutions:
        """A new one, which substitutes level by level."""
        executor, factors, steps = self._executor, self._factors, []
        # CSC arrays are those of the transpose in CSR.
        view = View(transposed=trans == "N", conjugated=trans == "H")
        for is_lower in (True, False):
            is_l = is_lower == (trans == "N")
            matrix = factors.L if is_l else factors.U
            data, rows, starts = map(executor.upload, (matrix.data, matrix.indices, matrix.indptr))
            stored = Csr.of(executor, data, rows, starts, self.size.rows, None).summed()
            steps.append(substitution(executor, stored, view, is_lower, dtype, is_l))
        first, last = (factors.perm_r, factors.perm_c)[:: 1 if trans == "N" else -1]
        solver = Substitutions(steps, executor.upload(np.argsort(first)), executor.upload(last))
        executor.synchronize()  # other streams may use it at once
        return solver
