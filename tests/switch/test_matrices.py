"""CuPy's own sparse classes under the switch. On the simulator, any vendor call would raise."""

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

    def edit_in_place(A):
        A.indices[:] = (11 - A.indices) // 2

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
        assert_close((2 * A.T @ cupy.asarray(x)).get(), 2 * dense.T @ x, 8)
        assert A.has_canonical_format == dense.has_canonical_format
        assert_close(A.diagonal().get(), dense.diagonal(), 8)


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_a_new_matrix_on_refilled_buffers(cupy, switched, rng, format):
    kind, x = getattr(switched, f"{format}_matrix"), random(rng, 300, "d")
    buffers = cupy.empty(3000), cupy.empty(3000, "int32"), cupy.empty(301, "int32")
    for lengths in np.full(300, 10), np.bincount(np.arange(3000) // 250 * 7, minlength=300):
        indices = np.concatenate([np.sort(rng.permutation(300)[:n]) for n in lengths])
        arrays = random(rng, 3000, "d"), indices, np.r_[0, np.cumsum(lengths)]
        for buffer, array in zip(buffers, arrays):
            buffer[:] = cupy.asarray(array)
        A, expected = (
            kind(buffers, (300, 300)),
            getattr(scipy.sparse, kind.__name__)(arrays, (300, 300)),
        )
        assert_close((A @ cupy.asarray(x)).get(), expected @ x, 8)
        assert_close((A.T @ cupy.asarray(x)).get(), expected.T @ x, 8)


def test_a_sort_by_cupy_between_two_patches(cupy):
    import cupyx.scipy.sparse as peer

    A = peer.csr_matrix(scipy.sparse.csr_matrix(np.triu(np.arange(1.0, 10).reshape(3, 3))))
    with rocmini.patch_cupy():
        assert (A.T @ cupy.ones(3)).tolist() == [1, 7, 18]
        peer.linalg.spsolve_triangular(A, cupy.ones(3), lower=False)
    A.indices[:3], A.data[:3] = A.indices[2::-1].copy(), A.data[2::-1].copy()  # as a sort would
    with rocmini.patch_cupy():
        x = peer.linalg.spsolve_triangular(A, A @ cupy.ones(3), lower=False)
        assert (A.T @ cupy.ones(3)).tolist() == [1, 7, 18] and x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", ["indices", "indptr"])
def test_bad_indices_crash_nothing(cupy, switched, rng, name):
    A, x = switched.csr_matrix(example(rng)), cupy.ones(12)
    A @ x
    getattr(A, name)[5] = 2**31 - 1
    assert np.isnan((A @ x).get()).any() and np.isnan((x @ (2 * A)).get()).any()
    for use in (A.toarray, A.diagonal, A.tocsc, lambda: A + A, lambda: A[[1, 4], [2, 3]]):
        with pytest.raises(ValueError, match=name):
            use()
    with pytest.raises(ValueError, match=name):
        A[cupy.arange(A.shape[0])].toarray()


def test_derived_matrices_build_no_table(cupy, switched, rng):
    A, x = switched.csc_matrix(example(rng)), cupy.ones(12)
    triplets, diagonal = A.tocoo(copy=True), switched.diags(x)
    A @ x
    with rocmini.profile() as seen:
        0.1 * A @ x, triplets @ x, diagonal @ x, x @ diagonal
    names = [launch.name.removesuffix("_float64") for launch in seen.launches]
    assert names == ["live_prepare", "scatter_csr", "live_prepare", "scatter_coo"] + 2 * [
        "dia_product"
    ]


@pytest.mark.parametrize(("size", "density"), [(2, 1), (40, 0.1), (600, 0.02), (3, 0.7)])
def test_products_keep_their_zeros(cupy, switched, rng, size, density):
    inner = {600: 600, 3: 3000}.get(size, size)  # rows too long to hash, and a narrow result
    B = scipy.sparse.random(size, inner, density, "csr", rng=rng).tolil()
    B[0] = 1
    B = B.tocsr()
    B.data = np.array([1.0, 1, 1, -1]) if size == 2 else rng.integers(-1, 2, B.nnz) * 1.0
    marks = scipy.sparse.csr_matrix((np.ones(B.nnz), B.indices, B.indptr), B.shape)
    C = (switched.csr_matrix(B) @ switched.csr_matrix(B).T).get()
    assert (C != B @ B.T).nnz == 0
    C.data[:] = 1
    np.testing.assert_array_equal(C.toarray(), (marks @ marks.T).toarray() > 0)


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


def test_a_solvers_pattern_goes_with_its_matrix(cupy, switched):
    gc.collect()
    before, A = len(bridge._known), switched.csr_matrix(cupy.eye(3))
    switched.linalg.spsolve_triangular(A, cupy.ones(3))
    assert len(bridge._known) == before + 1
    del A
    assert len(bridge._known) == before


def test_half_precision_matrices(cupy, switched):
    dense = np.array([[1, 0, 2], [0, 3, 0], [4, 5, 6]], "float16")
    A = switched.csr_matrix(cupy.asarray(dense, "float32")).astype("float16")
    for index in ([2, 0], np.s_[::2], np.s_[:, [2, 0]]):
        part = A[index]
        assert part.dtype == np.float16
        assert part.astype("f").toarray().tolist() == dense[index].tolist()
    assert (A @ cupy.ones(3, "float32")).tolist() == [3, 3, 15]
    A.data[1] = 0
    A.eliminate_zeros()
    assert A.dtype == np.float16 and A.data.tolist() == [1, 3, 4, 5, 6]


@pytest.mark.parametrize("rows", [[0], [2, 0], [1]])
def test_selecting_rows_meets_a_pointer_that_is_out_of_order(cupy, switched, rows):
    A = switched.csr_array(cupy.asarray([[1.0, 0, 2], [0, 0, 0], [3, 4, 0]]))
    A.indptr[1] = 3
    with pytest.raises(ValueError, match="indptr must not decrease"):
        A[cupy.asarray(rows)]
