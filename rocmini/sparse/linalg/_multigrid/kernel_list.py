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
from rocmini.sparse._algorithms.sparse_product import fitted_merge
from rocmini.sparse._common.row_lengths import plan_row_survey
from rocmini.sparse._storage.entries import KEEP_ENTRIES, KEEP_LEADERS, MARK_LEADERS

from . import aggregation, nodes, prolongation
from .cycle import plan_relaxing
from .rows import Job, ReductionJob, SystemJob, plan_set_up

_BOOL = np.dtype(bool)
_MANY = 2**20  # items, for which a primitive needs all of its kernels


def set_up_kernels(dtype: np.dtype, index: np.dtype, target: Target) -> Iterator[Kernel | Step]:
    """In the order of their first use."""
    wave = target.wave
    yield plan_set_up(Job, dtype, index, wave)
    yield reductions.SUMMARY.kernel(reductions.SUMMARIES[False], "size", N=_BOOL)
    yield plan_row_survey(index, wave)
    yield vectors.RAMP.kernel("first step", N=dtype)
    yield from plan_scan(_MANY, 1, index, target)
    yield KEEP_ENTRIES.kernel(T=_BOOL, I=index)
    yield vectors.TAKE.kernel(T=index, J=index)
    yield aggregation.PRIORITIES.kernel(I=index)
    yield from plan_segmented(I32, index, np.maximum, 1, 1, False, False, target)
    yield from (found.kernel() for found in (aggregation.DECIDE, aggregation.JOIN))
    yield from plan_sort(_MANY, 1, (I32, index), target)
    yield compressed.FIND_STARTS.kernel("entries", I=index)
    yield prolongation.plan_orthonormalizing(dtype, index, wave)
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


def trial_kernels(dtype: np.dtype, index: np.dtype, target: Target) -> Iterator[Kernel | Step]:
    """What a matrix adds that is not plainly semidefinite."""
    yield plan_set_up(SystemJob, dtype, index, target.wave)
    yield aggregation.NOISE.kernel("unit", T=dtype)
    yield reductions.SUM_OF_PRODUCTS.kernel(np.dtype(float), R=np.finfo(dtype).dtype)


def system_kernels(dtype: np.dtype, index: np.dtype, target: Target) -> Iterator[Kernel | Step]:
    """What aggregation by nodes adds."""
    yield nodes.TRANSLATIONS.kernel("rows stride count", T=dtype)
    yield nodes.DIGITS.kernel("stride count", I=I32)
    yield from plan_sort(_MANY, 1, (I32, I32, index), target)
    yield MARK_LEADERS.kernel(I=I32, J=I32)
    yield KEEP_LEADERS.kernel("entries", I=I32, J=I32, W=index)
    yield from plan_segmented(dtype, index, np.add, 1, 1, False, False, target)
    yield aggregation.GROUPS.kernel(T=dtype)
    yield from _long_products(_BOOL, index, target)


def reduction_kernels(dtype: np.dtype, index: np.dtype, target: Target) -> Iterator[Kernel | Step]:
    """What AIR adds."""
    yield plan_set_up(ReductionJob, dtype, index, target.wave)
    yield reductions.NONZEROS.kernel(I64, T=np.finfo(dtype).dtype)
    yield plan_hashing(dtype, index, target.wave)
    yield from _long_products(dtype, index, target)


def _long_products(dtype: np.dtype, index: np.dtype, target: Target) -> Iterator[Kernel]:
    """The coarse levels' rows soon outgrow the hash tables."""
    yield fitted_merge(dtype, index, target)[0]
