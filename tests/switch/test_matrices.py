"""CuPy's own sparse classes under the switch. On the ROCm stand-in, any vendor call would raise."""

import gc

import numpy as np
import pytest
import scipy.sparse

import rocmini
from rocmini.switch import bridge
from tests.support import assert_close, random

EXPRESSIONS = {
    "A @ x": lambda s, A, B, X: A @ X[0],
    "A.T @ X": lambda s, A, B, X: A.T @ X.T,
    "X @ A": lambda s, A, B, X: X @ A,
    "A @ B": lambda s, A, B, X: A.tocsr() @ B,
    "A + B": lambda s, A, B, X: A + B,
    "A - B.T": lambda s, A, B, X: A.tocsr() - B.T,
    "tocsr": lambda s, A, B, X: A.tocsr(),
    "tocsc": lambda s, A, B, X: A.tocsc(),
    "tocoo": lambda s, A, B, X: A.tocoo(),
    "toarray": lambda s, A, B, X: A.toarray(order="F"),
    "from dense": lambda s, A, B, X: s.csc_matrix(X),
    "sum": lambda s, A, B, X: A.sum(axis=0),
    "rows": lambda s, A, B, X: A.tocsr()[[5, 0, 5]],
    "columns": lambda s, A, B, X: A.tocsr()[:, [5, 0, 5]],
    "vstack": lambda s, A, B, X: s.vstack([A, B], "csr"),
    "banded": lambda s, A, B, X: s.dia_matrix((X, [3, -2, 0]), (9, 12)) @ A.toarray(),
    "diags": lambda s, A, B, X: s.diags(X[0]).tocsr() @ A,
}


def example(rng, format="csr"):
    """Unsorted, with repeats."""
    indptr = np.r_[0, np.sort(rng.integers(0, 60, 11)), 60]
    arrays = random(rng, 60, "d"), rng.integers(0, 12, 60), indptr
    return scipy.sparse.csr_matrix(arrays, (12, 12)).asformat(format)


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_everyday_expressions(cupy, switched, rng, name, format):
    A, B, X = example(rng, format), example(rng), random(rng, (3, 12), "d")
    theirs = getattr(switched, f"{format}_matrix")(A), switched.csr_matrix(B), cupy.asarray(X)
    result = EXPRESSIONS[name](switched, *theirs)
    expected = EXPRESSIONS[name](scipy.sparse, A, B, X)
    if scipy.sparse.issparse(expected):
        assert type(result) is getattr(switched, type(expected).__name__)
        assert_close(result.get().toarray(), expected.toarray(), 8)
    else:
        assert_close(result.get(), np.asarray(expected), 8)


def test_a_block_product_is_in_fortran_order(cupy, switched, rng):
    assert (switched.csr_matrix(example(rng)) @ cupy.ones((12, 3))).flags.f_contiguous


def test_a_repeated_product_is_one_kernel(cupy, switched, rng):
    A, x = switched.csr_matrix(example(rng)), cupy.ones(12)
    A @ x
    with rocmini.profile() as seen:
        A @ x
    assert len(seen.launches) == 1


@pytest.mark.filterwarnings("ignore:Changing the sparsity")
def test_products_follow_every_edit(cupy, switched, rng):
    def reassign(A):
        A.indices = (A.indices + 1) % 12
        A.has_sorted_indices = A.has_canonical_format = False

    def edit_in_place(A):
        A.indices[:] = 11 - A.indices
        A.has_sorted_indices = False

    A, x = switched.csr_matrix(example(rng)), random(rng, 12, "d")
    for edit in (
        lambda A: A.data.__imul__(2),
        reassign,
        edit_in_place,
        lambda A: A.__setitem__((3, slice(None)), 1.0),
        lambda A: (A.data[::2].fill(0), A.eliminate_zeros()),
    ):
        A @ cupy.asarray(x), A.T @ cupy.asarray(x)
        edit(A)
        dense = scipy.sparse.csr_array((A.data.get(), A.indices.get(), A.indptr.get()), A.shape)
        assert_close((A @ cupy.asarray(x)).get(), dense @ x, 8)
        assert_close((A.T @ cupy.asarray(x)).get(), dense.T @ x, 8)


def test_edited_triplets_are_sorted_again(cupy, switched):
    A = switched.coo_matrix(cupy.diag(cupy.array([1.0, 2, 3])))
    A.row = 2 - A.row
    assert (A @ cupy.ones(3)).tolist() == [3, 2, 1]


def test_sums_keep_stored_zeros(cupy, switched):
    A = switched.csr_matrix(cupy.tri(5))
    A.data[:] = 0
    A.setdiag(1.0)
    assert (A.nnz, (A - A).nnz, (A + A.T).nnz, float((A + A.T).sum())) == (15, 15, 25, 10)


def test_a_result_shares_nothing_with_its_operands(cupy, switched, rng):
    A = switched.csr_matrix(example(rng))
    A.sum_duplicates()
    before = A.get()
    for result in (A + A, A + 0 * A, A[cupy.arange(12)], A.tocsc(), A @ switched.eye(12).tocsr()):
        result.data.fill(0), result.indices.fill(0), result.indptr.fill(0)
    assert (A.get() != before).nnz == 0


def test_a_pattern_goes_with_its_matrix(cupy, switched, rng):
    gc.collect()
    before, A = len(bridge._known), switched.csr_matrix(example(rng))
    A @ cupy.ones(12)
    assert len(bridge._known) == before + 1
    del A
    assert len(bridge._known) == before
