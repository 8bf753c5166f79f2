"""Detects a singular matrix whose LU factors have a tiny pivot in place of an exact zero."""

import warnings
from typing import Any

import numpy as np

from rocmini.primitives.reductions import norm2
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.importing import scipy
from rocmini.sparse.linalg._problem.scaling import power_of_two_near, scale_by

_MAX_ERROR = 0.01  # the relative error of a solution


def _is_unsolved(matrix: Any, factors: Any, b: np.ndarray, x: np.ndarray) -> bool:
    """Whether x has a large residual, and a step of iterative refinement would change it much."""
    with np.errstate(all="ignore"):
        r = b - matrix @ x.astype(wide_dtype(x.dtype))
        size, error = norm2(b.ravel()), norm2(r.ravel())
        if not error > np.finfo(matrix.dtype).eps ** 0.5 * size:
            return False
        scale = power_of_two_near(error) / power_of_two_near(size)
        change = norm2(factors.solve(scale_by(r, 1 / scale, matrix.dtype)).ravel()) * scale
        return not change <= _MAX_ERROR * norm2(x.ravel())


def warn_if_singular(
    matrix: Any, factors: Any, stacklevel: int, solved: tuple[np.ndarray, np.ndarray] | None = None
) -> None:
    """Tests `solved`, a pair (b, x), or else a random b. `factors` are SciPy's."""
    if solved is None:
        b = np.random.default_rng(0).standard_normal(matrix.shape[0])
        b = scale_by(b, norm2(matrix.data) ** 0.5, matrix.dtype) if matrix.nnz else b
        solved = b, factors.solve(b) if b.size else b
    if solved[0].size and _is_unsolved(matrix, factors, *solved):
        message = f"Matrix is singular to the precision of {matrix.dtype}, so x is not a solution"
        warnings.warn(message, scipy.sparse.linalg.MatrixRankWarning, stacklevel + 1)
