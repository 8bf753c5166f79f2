"""Factorises with a symmetric ordering where that is stable, and else as SciPy does."""

import contextlib
from typing import Any

import numpy as np

from rocmini.runtime.importing import scipy

_MIN_ROWS = 128  # a smaller matrix has too little fill to pay for the checks
_MIN_MIRRORED = 0.9  # the share of the entries whose transposed position is stored too
_MAX_ROW_LENGTH = 2**15  # minimum degree takes time in proportion to n times the longest row
_NODE_SIZES = range(2, 7)
_MAX_PADDING = 1.5  # padding the stencil of a scalar problem about doubles it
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
    matrix.sum_duplicates()
    n, diagonal = matrix.shape[0], abs(matrix.diagonal())
    if n < _MIN_ROWS or not diagonal.all() or np.diff(matrix.indptr).max() > _MAX_ROW_LENGTH:
        return False
    scales = diagonal**-0.5
    scaled = matrix.copy()
    scaled.data *= scales[matrix.indices] * np.repeat(scales, np.diff(matrix.indptr))
    mirror = scaled.T.tocsc()
    pairs = scaled.multiply(mirror)
    if pairs.nnz - n < _MIN_MIRRORED * (np.count_nonzero(matrix.data) - n):
        return False
    # No definite or diagonally dominant matrix has |a_ij a_ji| > |a_ii a_jj|.
    rounding = np.finfo(matrix.dtype).eps ** 0.5
    if not abs(pairs.data).max() <= 1 + rounding:
        return False
    is_hermitian = abs((scaled - mirror.conj()).data).max(initial=0) <= rounding
    return not (is_hermitian and _is_indefinite(scaled * scaled[0, 0].real, rounding))


def _is_indefinite(matrix: Any, rounding: float) -> bool:
    """Whether a few steps of conjugate gradients meet a direction of negative curvature."""
    residual = np.random.default_rng(0).random(matrix.shape[0]).astype(matrix.dtype)
    direction, size = residual, np.vdot(residual, residual).real
    for _ in range(_CURVATURE_STEPS):
        product = matrix @ direction + rounding * direction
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
    allowed = _MAX_ERROR + (factors.nnz / n) ** 0.5  # longer rows gather more rounding errors
    return bool(errors.max() <= allowed * np.finfo(matrix.dtype).eps)
