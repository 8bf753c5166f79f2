"""Factorises with a symmetric ordering where that is stable, and else as SciPy does."""

import contextlib
from typing import Any

import numpy as np

from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.importing import scipy

_MIN_ROWS = 128  # a smaller matrix has too little fill to pay for the checks
_MIN_MIRRORED = 0.9  # the share of the entries whose transposed position is stored too
_CHAIN_ROW_LENGTH = 3  # with no longer rows, there is no fill to save
# Minimum degree takes time for the square of a hub's length. A hub has this many times the mean.
_HUB, _HUB_WORK_PER_ENTRY = 10, 256
_NODE_SIZES = range(2, 7)
_MAX_PADDING = 1.5  # padding the stencil of a scalar problem about doubles it
_MIN_HERMITIAN = 0.9  # a smaller Hermitian part says little about the pivots
_CURVATURE_STEPS = 16
_MAX_ERROR = 16  # in rounding errors; partial pivoting has 2 to 10


def factorise(
    matrix: Any,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """SciPy's `splu` of a CSC matrix. A caller's choice of ordering or pivoting is left alone."""
    splu = scipy.sparse.linalg.splu
    if permc_spec is None and not diag_pivot_thresh and not options:
        with np.errstate(all="ignore"), contextlib.suppress(RuntimeError):  # from a zero pivot
            if _suits_diagonal_pivots(matrix):
                # Any threshold above 0 lets pivots leave the diagonal, which can multiply the fill.
                mode = {"SymmetricMode": True}
                factors = splu(_padded(matrix), "MMD_AT_PLUS_A", 0, relax, panel_size, mode)
                if _is_stable(matrix, factors):
                    return factors
                del factors  # to make room for the next
    return splu(matrix, permc_spec, diag_pivot_thresh, relax, panel_size, options)


def _suits_diagonal_pivots(matrix: Any) -> bool:
    """Cheap tests, which save a factorisation that `_is_stable` would probably reject."""
    if (n := matrix.shape[0]) < _MIN_ROWS:
        return False
    matrix.sum_duplicates()
    diagonal, lengths = matrix.diagonal(), np.diff(matrix.indptr).astype(float)
    if not diagonal.all() or lengths.max() <= _CHAIN_ROW_LENGTH:
        return False
    if (lengths[lengths > _HUB * lengths.mean()] ** 2).sum() > _HUB_WORK_PER_ENTRY * matrix.nnz:
        return False
    scaled = matrix.astype(wide_dtype(matrix.dtype))
    scaled.data /= diagonal[scaled.indices]
    # Each entry keeps its sign, and gets the geometric mean of its size and its mirror image's.
    # This undoes any scaling of the rows or columns of a symmetric matrix.
    roots = abs(scaled).sqrt()
    scaled.data /= np.maximum(roots.data, np.finfo(float).tiny)
    balanced = scaled.multiply(roots.T)
    if balanced.nnz - n < _MIN_MIRRORED * (np.count_nonzero(matrix.data) - n):
        return False
    # No definite or diagonally dominant matrix has |a_ij a_ji| > |a_ii a_jj|.
    rounding = float(np.finfo(matrix.dtype).eps) ** 0.5
    if not abs(balanced.data).max() <= 1 + rounding:
        return False
    hermitian = (balanced + balanced.T.conj(copy=False)) / 2
    part, whole = (np.vdot(m.data, m.data).real - n for m in (hermitian, balanced))
    return part < _MIN_HERMITIAN * whole or not _is_indefinite(hermitian, rounding)


def _is_indefinite(hermitian: Any, rounding: float) -> bool:
    """Whether a few steps of conjugate gradients meet a direction of negative curvature."""
    residual = np.random.default_rng(0).random(hermitian.shape[0]).astype(hermitian.dtype)
    direction, size = residual, np.vdot(residual, residual).real
    for _ in range(_CURVATURE_STEPS):
        product = hermitian @ direction + rounding * direction
        if (curvature := np.vdot(direction, product).real) < 0:
            return True
        residual = residual - size / curvature * product
        size, before = np.vdot(residual, residual).real, size
        direction = residual + size / before * direction
    return False


def _padded(matrix: Any) -> Any:
    """Stores zeros to complete the blocks of a system that has several unknowns at each node.

    Minimum degree then eliminates whole nodes, which saves over a third of the fill of a solid.
    """
    best, limit = matrix, _MAX_PADDING * matrix.nnz
    for size in _NODE_SIZES:
        if matrix.shape[0] % size == 0 and matrix.nnz >= 3 * size * matrix.shape[0]:
            blocks = matrix.T.tobsr((size, size))
            if blocks.nnz < limit:
                best, limit = blocks.tocsr().T, blocks.nnz
    return best


def _is_stable(matrix: Any, factors: Any) -> bool:
    """Whether a solve has the backward error of partial pivoting, in each row.

    A norm would hide the few rows that one small pivot spoils.
    """
    n = matrix.shape[0]
    signed = np.random.default_rng(0).uniform(-1, 1, n)
    b = matrix @ (signed + np.sign(signed)).astype(matrix.dtype)
    x = factors.solve(b)
    errors = abs(b - matrix @ x) / (abs(matrix) @ abs(x) + abs(b))
    terms = factors.nnz / n + np.diff(matrix.indptr)  # long rows gather more rounding errors
    return bool((errors <= (_MAX_ERROR + terms**0.5) * np.finfo(matrix.dtype).eps).all())
