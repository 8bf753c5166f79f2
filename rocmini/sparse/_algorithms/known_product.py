"""SpGEMM in two phases: the symbolic one once, and the numeric one whenever values change."""

from typing import Any

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.map import Map, search
from rocmini.primitives.reduce import Reduce
from rocmini.runtime.arrays import index_dtype
from rocmini.runtime.declarations import I64
from rocmini.runtime.executor import Backend, Executor
from rocmini.sparse._storage.entries import Csr
from rocmini.sparse._storage.structures import CsrPattern

from .sparse_product import spgemm

_LONG_ROW = 256

# Neighbouring threads share a row of A, and so search the same rows of B. Kahan summation keeps the
# rounding error of a very long row as small as that of any other.
FIND_VALUES = Map(
    "known_product",
    "I row, I column, raw T a, raw I a_indices, raw I a_indptr, "
    "raw T b, raw I b_indices, raw I b_indptr",
    "T value",
    f"""
    T sum = T(0), lost = T(0);
    for (I k = a_indptr[row], end = a_indptr[row + 1]; k < end; k++) {{
        const I middle = a_indices[k], stop = b_indptr[middle + 1];
        {search("at", "b_indices", "b_indptr[middle]", "stop", "< column")}
        if (at == stop || b_indices[at] != column) continue;
        const T term = a[k] * b[at] - lost, next = sum + term;
        lost = next - sum - term;
        sum = next;
    }}
    value = sum
    """,
)
COUNT_PRODUCTS = Reduce(
    "count_products",
    "raw J columns, raw I indptr",
    "",
    load="return indptr[columns[i] + 1] - indptr[columns[i]]",
    map="counts ? item : 0",
)


def count_products(backend: Backend, left: CsrPattern, right: CsrPattern) -> int:
    if not isinstance(backend, Executor):
        return int(np.diff(right.indptr).take(left.indices).sum())
    if not left.entries:
        return 0
    found: Any = COUNT_PRODUCTS(backend, I64, 1, left.entries, left.indices, right.indptr)
    return int(found.sum())


def product_pattern(backend: Backend, left: CsrPattern, right: CsrPattern) -> CsrPattern:
    """The sparsity pattern of the product, ignoring cancellation."""
    # Zeros need no kernel to fill them, but SciPy would drop them.
    filled = backend.xp.zeros if isinstance(backend, Executor) else np.ones
    a, b = (Csr(backend, filled(p.entries, bool), p) for p in (left, right))
    return spgemm(a, b, keeps_zeros=True).pattern


def product_on(pattern: CsrPattern, left: Csr, right: Csr) -> Csr:
    """The entries of `left @ right` on a pattern. Both factors are canonical, and of one dtype."""
    backend, row = left.backend, row_indices(left.backend, pattern.indptr, pattern.entries)
    if not isinstance(backend, Executor):
        dtype = left.data.dtype
        if np.diff(left.pattern.indptr).max(initial=0) > _LONG_ROW:  # instead of Kahan summation
            left, right = (A.astype(np.promote_types(dtype, np.longdouble)) for A in (left, right))
        whole = Csr.from_scipy(backend, (left.to_scipy() @ right.to_scipy()).sorted_indices())
        return Csr(
            backend, whole.values_at(row, pattern.indices).astype(dtype, copy=False), pattern
        )
    index = index_dtype(0, row, left.pattern.indices, right.pattern.indices)
    coordinates, of_left, of_right = (
        [array.astype(index, copy=False) for array in arrays]
        for arrays in ((row, pattern.indices), left.pattern.arrays, right.pattern.arrays)
    )
    data = backend.empty(pattern.entries, left.data.dtype)
    FIND_VALUES(backend, *coordinates, left.data, *of_left, right.data, *of_right, data)
    return Csr(backend, data, pattern)
