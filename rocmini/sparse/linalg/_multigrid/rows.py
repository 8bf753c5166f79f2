"""Moves between a value for each row of a matrix, and one for each of its entries."""

from typing import Any

import numpy as np

from rocmini.runtime.executor import Array
from rocmini.sparse._primitives.pattern import expanded
from rocmini.sparse._primitives.segments import reduced
from rocmini.sparse._storage.entries import Csr


def rows_of(A: Csr) -> Array:
    return expanded(A.place, A.pattern.indptr, A.data.size)


def over_rows(A: Csr, values: Array, fold: Any = np.add) -> Array:
    """0 for an empty row."""
    return reduced(A.place, values, A.pattern.indptr, fold, longest=A.pattern.longest_row)


def diagonal_of(A: Csr) -> Array:
    steps = A.place.xp.arange(A.shape[0])
    return A.values_at(steps, steps)


def inverses(xp: Any, values: Array, is_used: Array) -> Array:
    return xp.where(is_used, 1 / xp.where(is_used, values, 1), 0).astype(values.dtype, copy=False)
