"""Chebyshev smoothing, as steps of Jacobi whose weights need no estimate of an eigenvalue."""

import math
from typing import Any

from rocmini.runtime.executor import Array
from rocmini.sparse._storage.entries import Csr

from .rows import inverses, over_rows

DEGREE = 2
# The inverse roots of Chebyshev's polynomial of the fourth kind, on a spectrum within 1.
STEPS = [math.sin(math.pi * k / (2 * DEGREE + 1)) ** -2 for k in range(1, DEGREE + 1)]


def scales_of(xp: Any, diagonal: Array, is_used: Array) -> Array:
    """The inverse roots of its magnitudes, times its inverse phases."""
    return inverses(xp, diagonal, is_used) * xp.sqrt(abs(diagonal))


def l1_weights(A: Csr, scales: Array) -> Array:
    """A diagonal W that keeps the spectrum of W @ A within 1, however the unknowns are scaled."""
    sums = over_rows(A, abs(A.data) * abs(scales).take(A.pattern.indices))
    return scales * inverses(A.place.xp, sums, sums > 0)
