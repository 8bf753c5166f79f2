"""Which couplings are strong: along those, the error that smoothing leaves varies slowly."""

import numpy as np

from rocmini.runtime.executor import Array
from rocmini.sparse._storage.entries import Csr

from .rows import over_rows, rows_of

THRESHOLD = 0.3  # of a row's strongest; anisotropic bilinear elements have false ones at 1/4


def strong_entries(A: Csr, scales: Array, modes: Array) -> Array:
    """With the diagonal. A row whose scale is 0 is coupled to nothing.

    With one mode, a coupling is weighed by that, and if real it must oppose the diagonal. The
    unknowns of a system have different units, so there it is weighed by the diagonal.
    """
    xp, row, column, is_scalar = A.place.xp, rows_of(A), A.pattern.indices, len(modes) == 1
    if is_scalar and A.data.dtype.kind != "c":
        sizes = A.data * (-xp.sign(scales) * xp.sign(modes[0])).take(row)
        sizes *= (modes[0] * (scales != 0)).take(column)
    else:
        sizes = abs(A.data) * abs(modes[0] * (scales != 0) if is_scalar else scales).take(column)
        sizes *= (scales != 0).take(row)
    is_diagonal = row == column
    sizes *= ~is_diagonal
    least = THRESHOLD * over_rows(A, sizes, np.maximum)
    return is_diagonal | ((sizes > 0) & (sizes >= least.take(row)))
