"""Names the kernels of a set-up and a first solve, so that they are compiled side by side.

A kernel that is left out is compiled when it is reached. A test compares the list with what runs.
"""

from collections.abc import Iterator

import numpy as np

from rocmini.primitives import compressed, reductions, vectors
from rocmini.primitives.scan import plan_scan
from rocmini.primitives.segmented import plan_segmented
from rocmini.primitives.sort import plan_sort
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, I64
from rocmini.runtime.spec import Kernel, Step
from rocmini.sparse._algorithms import known_product
from rocmini.sparse._algorithms.hashed_product import plan_hashing
from rocmini.sparse._common.row_lengths import plan_row_survey
from rocmini.sparse._storage.entries import KEEP_ENTRIES

from . import aggregation, prolongation
from .cycle import plan_relaxing
from .rows import plan_set_up

_BOOL = np.dtype(bool)
_MANY = 2**20  # items, for which a primitive needs all of its kernels


def set_up_kernels(dtype: np.dtype, index: np.dtype, target: Target) -> Iterator[Kernel | Step]:
    """In the order of their first use."""
    real, wave = np.finfo(dtype).dtype, target.wave
    yield plan_set_up(dtype, index, wave)
    yield reductions.SUMMARY.kernel(reductions.SUMMARIES[False], "size", N=_BOOL)
    yield plan_row_survey(index, wave)
    yield from plan_scan(_MANY, 1, index, target)
    yield KEEP_ENTRIES.kernel(T=_BOOL, I=index)
    yield vectors.TAKE.kernel(T=index, J=index)
    yield aggregation.PRIORITIES.kernel(I=index)
    yield from plan_segmented(I32, index, np.maximum, 1, 1, False, False, target)
    yield from (found.kernel() for found in (aggregation.DECIDE, aggregation.JOIN))
    yield from plan_sort(_MANY, 1, (I32, index), target)
    yield compressed.FIND_STARTS.kernel("entries", I=index)
    yield prolongation.SQUARES.kernel(T=dtype, R=real)
    yield from plan_segmented(real, index, np.add, 1, 1, False, False, target)
    yield prolongation.LENGTHS.kernel("limit", R=real, T=dtype)
    yield prolongation.NORMALIZE.kernel(T=dtype, R=real)
    yield prolongation.ENTRIES.kernel("width rows", T=dtype)
    yield vectors.RAMP.kernel("first step", N=index)
    yield from compressed.plan_row_indices(index, 1, 1, target)
    yield KEEP_ENTRIES.kernel(T=dtype, I=index)
    yield vectors.TAKE.kernel(T=dtype, J=index)
    yield from (plan_hashing(value, index, wave) for value in (None, _BOOL))
    yield known_product.COUNT_PRODUCTS.kernel(I64, I=index, J=index)
    yield from plan_sort(_MANY, 1, (index,) * 3, target)
    yield known_product.FIND_VALUES.kernel(T=dtype, I=index)
    yield plan_relaxing(dtype, dtype, index)
    yield from plan_scan(1, 1, I64, target)  # for the tables of a large matrix's product
