"""Sparse times sparse in two halves: the pattern once, and the values as often as they change."""

import numpy as np

from rocmini.runtime.executor import Executor, Place
from rocmini.runtime.snippet import Elementwise
from rocmini.sparse._primitives.arguments import index_dtype
from rocmini.sparse._primitives.pattern import expanded, search
from rocmini.sparse._primitives.tallies import total
from rocmini.sparse._storage.entries import Csr
from rocmini.sparse._storage.structures import CsrPattern

from .sparse_product import product

_LONG_ROW = 256

# Neighbouring threads share a row of A, and so search the same rows of B. Kahan's sum keeps an
# entry that should be zero as small in a hub's row as in any other.
FIND_VALUES = Elementwise(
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


def count_products(place: Place, left: CsrPattern, right: CsrPattern) -> int:
    return total(place, (right.indptr[1:] - right.indptr[:-1]).take(left.indices))


def product_pattern(place: Place, left: CsrPattern, right: CsrPattern) -> CsrPattern:
    """Every place that a product reaches, whatever the values."""
    a, b = (Csr(place, place.xp.ones(p.entries, bool), p) for p in (left, right))
    return product(a, b).pattern


def product_on(pattern: CsrPattern, left: Csr, right: Csr) -> Csr:
    """`left @ right` at these places. Both are canonical, and of one dtype. It never waits."""
    place, row = left.place, expanded(left.place, pattern.indptr, pattern.entries)
    if not isinstance(place, Executor):
        dtype = left.data.dtype
        if np.diff(left.pattern.indptr).max(initial=0) > _LONG_ROW:  # in place of Kahan's sum
            left, right = (A.astype(np.promote_types(dtype, np.longdouble)) for A in (left, right))
        whole = Csr.from_scipy(place, (left.to_scipy() @ right.to_scipy()).sorted_indices())
        return Csr(place, whole.values_at(row, pattern.indices).astype(dtype, copy=False), pattern)
    index = index_dtype(0, row, left.pattern.indices, right.pattern.indices)
    places, of_left, of_right = (
        [array.astype(index, copy=False) for array in arrays]
        for arrays in ((row, pattern.indices), left.pattern.arrays, right.pattern.arrays)
    )
    data = place.empty(pattern.entries, left.data.dtype)
    if data.size:
        place.elementwise(FIND_VALUES, *places, left.data, *of_left, right.data, *of_right, data)
    return Csr(place, data, pattern)
