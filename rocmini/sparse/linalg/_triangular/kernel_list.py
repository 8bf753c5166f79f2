"""Names the kernels of an analysis and a staged solve, so that they are compiled side by side."""

from collections.abc import Iterator

import numpy as np

from rocmini.primitives import compressed, vectors
from rocmini.primitives.scan import plan_scan
from rocmini.primitives.sort import plan_sort
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32
from rocmini.runtime.spec import Kernel, Step
from rocmini.sparse._storage.entries import KEEP_ENTRIES

from . import inversion, staged, tree
from .band_products import plan_band_product

_MANY = 2**20  # items, for which a primitive needs all of its kernels


def analysis_kernels(dtype: np.dtype, target: Target) -> Iterator[Kernel | Step]:
    """In the order of their first use."""
    wide, layout = wide_dtype(dtype), "row_step column_step bits count conj"
    yield from compressed.plan_row_indices(I32, 1, 1, target)
    yield vectors.RAMP.kernel("first step", N=I32)
    yield tree.FIRST_PARENTS.kernel(I=I32)
    yield vectors.TAKE.kernel(T=I32, J=I32)
    yield tree.MERGE_PATHS.kernel("levels n", I=I32)
    yield inversion.PATH_LENGTHS.kernel(I=I32)
    yield from plan_scan(_MANY, 4, I32, target)
    yield inversion.LIST_PATHS.kernel(I=I32)
    yield inversion.SPLIT_ENTRIES.kernel("n lower", T=dtype, I=I32)
    yield from plan_sort(_MANY, 1, (I32, I32, dtype), target)
    yield compressed.FIND_STARTS.kernel("entries", I=I32)
    yield inversion.plan_inverting(dtype, target.wave)
    yield KEEP_ENTRIES.kernel(T=wide, I=I32)
    yield from plan_sort(_MANY, 1, (I32, I32, wide), target)
    yield vectors.TAKE.kernel(T=dtype, J=I32)
    yield from (plan_band_product(value, target.wave) for value in (dtype, wide))
    yield staged.LOAD_COLUMNS.kernel(layout, T=dtype, S=wide)
    yield staged.STORE_COLUMNS.kernel(layout, T=wide, S=dtype)
