"""Which couplings are strong: along those, the error that smoothing leaves varies slowly."""

import numpy as np

from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.snippet import Elementwise
from rocmini.sparse._storage.entries import Csr

from .rows import over_rows, rows_of

THRESHOLD = 0.3  # of a row's strongest; anisotropic bilinear elements have false ones at 1/4

OPPOSITION = Elementwise(
    "multigrid_opposition",
    "R value, I row, I column, raw R scales, raw R mode",
    "R size",
    """
    const int turn = ((scales[row] < 0) - (scales[row] > 0)) * ((mode[row] > 0) - (mode[row] < 0));
    size = row != column && scales[column] != 0 ? value * turn * mode[column] : 0
    """,
)

IS_STRONG = Elementwise(
    "multigrid_is_strong",
    "R size, I row, I column, raw R least",
    "bool is_strong",
    "is_strong = row == column || (size > 0 && size >= least[row])",
)


def strong_entries(A: Csr, scales: Array, modes: Array) -> Array:
    """With the diagonal. A row whose scale is 0 is coupled to nothing.

    With one mode, a coupling is weighed by that, and if real it must oppose the diagonal. The
    unknowns of a system have different units, so there it is weighed by the diagonal.
    """
    place, row, column, is_scalar = A.place, rows_of(A), A.pattern.indices, len(modes) == 1
    if is_scalar and A.data.dtype.kind != "c":
        sizes = _opposition(A, row, scales, modes[0])
    else:
        sizes = abs(A.data) * abs(modes[0] * (scales != 0) if is_scalar else scales).take(column)
        sizes *= (scales != 0).take(row) & (row != column)
    least = THRESHOLD * over_rows(A, sizes, np.maximum)
    if not isinstance(place, Executor):
        return (row == column) | ((sizes > 0) & (sizes >= least[row]))
    place.elementwise(IS_STRONG, sizes, row, column, least, flags := place.empty(row.size, bool))
    return flags


def _opposition(A: Csr, row: Array, scales: Array, mode: Array) -> Array:
    place, data, column = A.place, A.data, A.pattern.indices
    if not isinstance(place, Executor):
        turns = -np.sign(scales) * np.sign(mode)
        return data * turns[row] * (mode * (scales != 0))[column] * (row != column)
    sizes = place.empty(data.size, data.dtype)
    place.elementwise(OPPOSITION, data, row, column, scales, mode, sizes)
    return sizes
