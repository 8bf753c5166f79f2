"""What matrices share, what they keep apart, and what they refuse."""

import copy
import io
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse

from rocmini import sparse
from tests.support import assert_same_bits

from .matrices import example

FORMATS = ["csr", "csc", "coo", "ell"]
every_format = pytest.mark.parametrize("format", FORMATS)
WIDE = 2**31 + 5


def made(where, format, dense=None, kind="array"):
    source = example() if dense is None else dense
    return getattr(sparse, f"{format}_{kind}")(source, device=where.device)


def dense(where, A):
    return where.get(A.toarray()).tolist()


def index_name(A):
    return "col" if A.format == "coo" else "indices"


@every_format
def test_a_transpose_is_a_live_view(where, format):
    A, x = made(where, format), where.put(np.array([1.0, 10, 100]))
    view = A.T
    assert view.data is A.data and view._checked() is A._checked()
    assert (view.row if format == "coo" else view.indices) is getattr(A, index_name(A))
    assert where.get(view @ x).tolist() == [1, 300, 2]
    A.data *= 2
    assert where.get(view @ x).tolist() == where.get(x @ A).tolist() == [2, 600, 4]
    A.data = A.data * 2
    assert where.get(A.T @ x).tolist() == [4, 1200, 8]
    assert where.get(view @ x).tolist() == [2, 600, 4]
    assert dense(where, view.toell()) == dense(where, view) == (2 * example().T).tolist()


@every_format
@pytest.mark.parametrize("exposed", [False, True])
def test_an_unchanged_pattern_is_not_rebuilt(where, format, exposed):
    A = made(where, format, example() * (1 + 1j))
    if exposed:
        getattr(A, index_name(A))
    results = A.conj().T, 2 * A, -A, A / 2, A.copy(), abs(A), A.astype("c8"), A.real, A.sqrt()
    assert len({id(result._checked()) for result in results}) == 1
    assert exposed or results[0]._checked() is A._checked()


@every_format
@pytest.mark.parametrize("edit_the_source", [False, True])
@pytest.mark.parametrize("held_before", [False, True])
def test_editing_indices_reaches_no_other_matrix(where, format, edit_the_source, held_before):
    A = made(where, format, np.array([[1.0, 0], [0, 0]]))
    name, identity = index_name(A), sparse.eye_array(2, device=where.device)
    if held_before:
        getattr(A, name)
    results = [
        A * 1,
        A.copy(),
        A[:, :],
        A[:2],
        A @ identity,
        identity @ A,
        A + 0 * A,
        A.multiply(A),
    ]
    results += [A.asformat(other, copy=True) for other in FORMATS] + [
        type(A)(A, device=where.device)
    ]
    for edited in [A] if edit_the_source else results:
        indices = getattr(edited, index_name(edited))
        indices[indices == 0] = 1
        setattr(edited, index_name(edited), indices)
        assert dense(where, edited) in ([[0, 1], [0, 0]], [[0, 0], [1, 0]])
    for other in results if edit_the_source else [A]:
        assert dense(where, other) == [[1, 0], [0, 0]]
        assert where.get(other @ where.put(np.array([1.0, 5]))).tolist() == [1, 0]


@every_format
def test_results_own_their_values(where, format):
    A = made(where, format)
    results = [A.copy(), A[:, :], A[0:3], A + 0, A.conj(), A.astype(float), A.floor(), round(A)]
    results += [A.maximum(A), A**1, sparse.vstack([A]), sparse.triu(A, -5), A.sorted_indices()]
    results += [A.asformat(other, copy=True) for other in FORMATS] + [A.reshape(1, 9, copy=True)]
    for result in results:
        result.data *= 7
    assert dense(where, A) == example().tolist()


@pytest.mark.parametrize("method", ["sort_indices", "sum_duplicates", "eliminate_zeros"])
def test_tidying_binds_new_arrays(where, method):
    arrays = [where.put(array) for array in ([1.0, 0, 2, 3], [2, 1, 0, 2], [0, 4])]
    A = sparse.csr_array(tuple(arrays), device=where.device)
    view = A.T
    getattr(A, method)()
    assert [where.get(array).tolist() for array in arrays] == [[1, 0, 2, 3], [2, 1, 0, 2], [0, 4]]
    assert dense(where, A) == dense(where, view.T) == [[2, 0, 4]]
    assert where.get(A.indices).tolist() != [2, 1, 0, 2]


@pytest.mark.parametrize("indices", [[0, 1, 1], [1, 0, 1]])
def test_setdiag_writes_stored_entries_in_place(where, indices):
    A = sparse.csr_array(([4.0, 4, 4], indices, [0, 2, 3]), device=where.device)
    view = A.T
    A.setdiag([1, 2])
    assert dense(where, view) == [[1, 0], [4, 2]]


def test_an_unsorted_matrix_is_summed_from_its_live_values(where):
    A = sparse.csr_array(([1.0, 2, 4], [1, 0, 1], [0, 3]), device=where.device)
    first = abs(A)
    first.indices[:] = 0
    A.data *= 2
    assert dense(where, abs(A)) == dense(where, A) == [[4, 10]]
    assert A.nnz == 3


def test_a_snapshot_is_an_operand(where):
    A = made(where, "csc")
    assert dense(where, A + A.optimize()) == (2 * example()).tolist()
    assert dense(where, sparse.coo_array(A.optimize(), device=where.device)) == dense(where, A)


@every_format
def test_sums_read_the_live_values(where, format):
    A = made(where, format)
    for factor in (1, 2):
        A.data *= factor
        sums = [where.get(A.sum(axis)).tolist() for axis in (0, 1)]
        assert sums == [(factor * example()).sum(axis).tolist() for axis in (0, 1)]


def test_coo_arrays_are_live(where):
    data, x = where.put(np.array([1.0, 2, 3])), where.put(np.array([1.0, 10]))
    A = sparse.coo_array((data, ([1, 0, 1], [0, 1, 0])), device=where.device)
    assert where.get(A @ x).tolist() == [20, 4]
    data[0] = 5
    assert where.get(A @ x).tolist() == [20, 8]
    A.coords = [0, 0, 1], A.col
    assert where.get(A @ x).tolist() == [25, 3]
    A.row = [0, 2, 1]
    with pytest.raises(ValueError, match=r"row\[1\] is 2"):
        A @ x


def test_arrays_survive_a_look_between_assignments(where):
    A = sparse.csc_matrix((3, 3), device=where.device)
    A.data, A.indices = where.put(np.array([1.0, 3, 2])), where.put(np.array([0, 2, 0]))
    assert A.nnz == 0 and not A.count_nonzero()
    A.indptr = [0, 1, 2, 3]
    assert dense(where, A) == example().tolist()


def test_a_promise_of_sorted_indices_is_not_trusted(where):
    A = sparse.csr_array(([1.0, 2], [1, 0], [0, 2]), device=where.device)
    A.has_canonical_format = A.has_sorted_indices = True
    assert not A.has_sorted_indices
    assert dense(where, A + made(where, "csr", [[5.0, 5]])) == [[7, 6]]


def test_ell_padding_stays_zero(where):
    E = made(where, "ell")
    for result in (E * np.inf, E.power(-1)):
        assert where.get(result.data)[where.get(result.indices) < 0].tolist() == [0, 0, 0]


@every_format
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_pickles_and_copies(where, format, kind):
    for A in (made(where, format, example()[:2], kind), made(where, format, example()[:2], kind).T):
        for clone, is_deep in (
            (pickle.loads(pickle.dumps(A)), True),
            (copy.deepcopy(A), True),
            (copy.copy(A), False),
        ):
            assert (type(clone), dense(where, clone)) == (type(A), dense(where, A))
            assert (clone.data is not A.data) == is_deep
    assert dense(where, copy.deepcopy(made(where, format)[0])) == [1, 0, 2]


@pytest.mark.parametrize("name", ["csr_array", "csc_matrix", "coo_array", "ell_matrix"])
def test_files_go_both_ways(where, name):
    A, file = getattr(sparse, name)(example(), device=where.device), io.BytesIO()
    sparse.save_npz(file, A)
    theirs = scipy.sparse.load_npz(io.BytesIO(file.getvalue()))
    ours = sparse.load_npz(io.BytesIO(file.getvalue()), device=where.device)
    assert type(theirs).__name__ == type(ours).__name__ == name.replace("ell", "csr")
    assert theirs.toarray().tolist() == dense(where, ours) == example().tolist()


def test_a_saved_dia_matrix_loads_as_csr(where, tmp_path):
    scipy.sparse.save_npz(tmp_path / "A.npz", scipy.sparse.dia_array(example()))
    assert type(sparse.load_npz(tmp_path / "A.npz", device=where.device)) is sparse.csr_array
    with pytest.raises(TypeError, match="matrix must be sparse"):
        sparse.save_npz(tmp_path / "B.npz", where.put(example()))


def test_classes(where):
    A, M = made(where, "csc"), made(where, "csc", kind="matrix")
    assert sparse.issparse(A) and sparse.issparse(M) and not sparse.issparse(A.get())
    assert isinstance(A, sparse.sparray) and not isinstance(M, sparse.sparray | sparse.csc_array)
    assert sparse.isspmatrix_csc(M) and sparse.isspmatrix_csr(M.T) and not sparse.isspmatrix(A)
    assert type(M**0) is sparse.csr_matrix and dense(where, M**0) == np.eye(3).tolist()
    assert dense(where, sparse.swapaxes(A, 0, -1)) == dense(where, A.mT) == example().T.tolist()
    M.shape = (1, 9)
    assert (M.format, dense(where, M)) == ("csc", example().reshape(1, 9).tolist())


def test_scalars_and_dense_arrays_on_the_left(where):
    A, doubled = made(where, "csr"), (2 * example()).tolist()
    for two in (np.float64(2), np.array(2), where.put(np.array(2.0))):
        assert dense(where, two * A) == dense(where, A * two) == dense(where, A.dot(two)) == doubled
    assert dense(where, where.put(np.full(3, 2.0)) * A) == doubled
    assert where.get(where.put(example()) + A).tolist() == doubled
    assert np.sum(A) == 6 and A != "text"


def test_scipy_operands_on_either_side(where):
    A, theirs = made(where, "coo"), scipy.sparse.csc_matrix(example())
    if where.on_gpu:
        with pytest.raises(TypeError, match="A is on the GPU but other is on the host"):
            A + theirs
        import cupyx.scipy.sparse

        theirs = cupyx.scipy.sparse.csc_matrix(theirs)
    squared = (example() @ example()).tolist()
    assert dense(where, A @ theirs) == squared
    assert dense(where, A + theirs) == (2 * example()).tolist()
    assert dense(where, sparse.hstack([A, theirs])) == np.hstack([example()] * 2).tolist()
    if not where.on_gpu:
        assert dense(where, theirs @ A) == squared and type(theirs - A) is sparse.csc_matrix


def test_builders_follow_their_operands(cupy):
    on_gpu, on_host = (sparse.csr_array(example(), device=device) for device in ("gpu", "cpu"))
    assert sparse.kron(on_host, example()).device == sparse.tril(on_host).device == "cpu"
    assert sparse.kron(on_gpu, [[1, 2]]).device == sparse.diags(np.ones(3)).device == "gpu"
    assert sparse.vstack([on_gpu, on_host], device="cpu").device == "cpu"
    drawn = sparse.random(4, 4, 0.5, data_rvs=cupy.ones)
    assert drawn.data.tolist() == [1] * 8
    for mixed, names in [
        (lambda: sparse.kron(on_gpu, on_host), "A is on the GPU but B is on the host"),
        (lambda: sparse.hstack([on_host, on_gpu]), r"blocks\[0\]\[1\] is on the GPU but blocks"),
        (
            lambda: sparse.diags([cupy.ones(3), np.ones(2)], [0, 1]),
            r"diagonals\[1\] is on the host",
        ),
        (lambda: on_gpu.multiply(example()), "other is on the host"),
        (lambda: on_gpu.setdiag(np.ones(3)), "values is on the host"),
        (lambda: on_host[cupy.arange(2)], "the index is on the GPU"),
    ]:
        with pytest.raises(TypeError, match=names):
            mixed()


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_cupy_gets_the_same_format(cupy, format):
    theirs = sparse.coo_matrix(example()).asformat(format).to_cupy()
    assert (type(theirs).__name__, theirs.data.sum()) == (f"{format}_matrix", 6)
    assert_same_bits(theirs.get().toarray(), example())


def test_unsupported_features_name_an_alternative(where):
    A = made(where, "csr")
    for attempt, alternative in [
        (lambda: A.tobsr(), "optimize"),
        (lambda: A.asformat("dia"), "diags_array"),
        (lambda: sparse.dia_matrix, "spdiags"),
        (lambda: A + 1, "toarray"),
    ]:
        with pytest.raises(NotImplementedError, match=alternative):
            attempt()
    assert not hasattr(A, "todia") and not hasattr(sparse, "bsr_array") and not hasattr(sparse, "x")
    with pytest.raises(ValueError, match="reshape"):
        A[0].tocsr()
    with pytest.warns(sparse.SparseEfficiencyWarning, match="dense") as caught:
        assert (A == 0).nnz == 6
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (3, IndexError, "index 3 is out of range"),
        ([0, -4], IndexError, "index -4 is out of range"),
        (np.array([2**63], "uint64"), IndexError, "out of range"),
        ([0.5], IndexError, "must hold integers"),
        (1.0, ValueError, "must be an integer"),
        ([True, False], IndexError, "the mask has shape"),
        (([[0]], slice(None)), IndexError, "at most 2-D"),
    ],
)
def test_bad_indices(where, key, error, message):
    with pytest.raises(error, match=message):
        made(where, "csr")[key]


def test_out_arguments(where):
    A, table, sums = made(where, "csc"), where.put(np.ones((3, 3))), where.put(np.ones(3, "f"))
    assert A.toarray(out=table) is table and A.sum(1, out=sums) is sums
    assert (where.get(table).tolist(), where.get(sums).tolist()) == (example().tolist(), [3, 0, 3])
    with pytest.raises(ValueError, match="out must be float64"):
        A.toarray(out=sums)
    with pytest.raises(ValueError, match="out has shape"):
        A.sum(0, out=table)


def test_nan_in_extremes(where):
    values = np.array([[np.nan, 0, -1], [-2, -1, -1], [0, 5, np.nan]])
    A = made(where, "csr", values)
    for axis in (0, 1):
        for name in ("max", "min", "nanmax", "nanmin"):
            np.testing.assert_equal(
                dense(where, getattr(A, name)(axis)), getattr(np, name)(values, axis)
            )
        np.testing.assert_equal(where.get(A.argmax(axis)), values.argmax(axis))


@pytest.mark.parametrize("format", ["csr", "coo"])
def test_a_wide_matrix_allocates_nothing_by_its_columns(where, format):
    def work():
        last = WIDE - 4
        A = getattr(sparse, f"{format}_array")(
            ([2.0, 3], ([0, 0], [last, 7])), (1, WIDE), device=where.device
        )
        small = sparse.csr_array([[1.0], [2]], device=where.device)
        results = A + A, A.multiply(A), small @ A, A.T.T, sparse.vstack([A, A]), sparse.triu(A)
        results += sparse.kron(small, A), A.reshape(WIDE, 1).T, A[:, 1:][:, ::1], A > 0, A.toell()
        assert [int(sparse.find(result)[1].max()) for result in results] == [last] * 8 + [
            last - 1,
            last,
            last,
        ]
        assert dense(where, A @ A.T) == [[13]] and dense(where, A[:, [last, 0, 7]]) == [[2, 0, 3]]
        assert (A[0, last], A.sum(1)[0], A.T.sum(0)[0], A.min(), A.argmax()) == (2, 5, 5, 0, 7)
        assert (A.max(0).nnz, A[0].shape, A.diagonal(last)[0], A.T[last, 0]) == (2, (WIDE,), 2, 2)
        A.setdiag(9, last + 1)
        assert A.sum() == 14

    tracemalloc.start()
    try:
        work()
        assert tracemalloc.get_traced_memory()[1] < 2**28
    finally:
        tracemalloc.stop()


def test_a_shape_past_64_bits_of_positions(where):
    top = 2**40
    A = sparse.coo_array(([1.0, 2, 4], ([top, 0, top], [5, top, 5])), device=where.device)
    A.sum_duplicates()
    assert [where.get(array).tolist() for array in (A.row, A.col, A.data)] == [
        [0, top],
        [top, 5],
        [2, 5],
    ]


@pytest.mark.parametrize("seed", [{"random_state": 1}, {"rng": 1}])
def test_a_huge_random_matrix_costs_only_its_entries(where, seed):
    A, B = (sparse.random(10**6, 10**6, 1e-10, **seed, device=where.device) for _ in range(2))
    assert A.nnz == 100
    assert_same_bits(where.get(A.col), where.get(B.col))


def test_a_product_keeps_no_index_array_of_a_transposed_factor(where):
    A = made(where, "coo", np.array([[0, 1.0], [0, 0]])).T
    product = A @ sparse.eye_array(2, device=where.device)
    A.col[:] = 1
    A.col = A.col
    assert dense(where, product) == [[0, 0], [1, 0]]


@every_format
def test_listed_integers_keep_their_digits(where, format):
    triplets = [2**63 + 1, 1], ([0, 0], [0, 1])
    A = getattr(sparse, f"{format}_array")(triplets, dtype=np.uint64, device=where.device)
    assert dense(where, A) == [[2**63 + 1, 1]]


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize("options", [{}, {"copy": False}, {"copy": True}])
def test_tocoo_shares_values_when_scipy_does(where, format, options):
    A, expected = made(where, format), getattr(scipy.sparse, f"{format}_array")(example())
    A.tocoo(**options).data *= 2
    expected.tocoo(**options).data *= 2
    assert dense(where, A) == expected.toarray().tolist()


def test_integers_may_be_results_of_the_device(where):
    row = where.put(np.array([0, 2]))
    three, one = row.max() + 1, row.argmax()
    A = sparse.csr_matrix(([1.0, 2], (row, row)), shape=(three, three), device=where.device)
    assert A.shape == (3, 3) and all(type(length) is int for length in A.shape)
    assert dense(where, A[one:three, one:]) == [[0, 0], [0, 2]]
    assert dense(where, A.getrow(row.max())) == [[0, 0, 2]]
    assert where.get(sparse.eye(three, k=one, device=where.device).diagonal(one)).tolist() == [1, 1]
    with pytest.raises(TypeError, match="slice must be an integer"):
        A[: three / 2]


def test_whole_floats_are_indices(where):
    data, indices, indptr = (where.put(np.array(a, float)) for a in ([5, 6], [1, 0], [0, 1, 2]))
    A = sparse.csr_array((data, indices, indptr), device=where.device)
    assert dense(where, A) == [[0, 5], [6, 0]]
    with pytest.raises(TypeError, match="indices must hold integers"):
        sparse.csr_array((data, indices / 2, indptr), device=where.device)


@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_other_types_get_their_turn_at_star(where, kind):
    class Other:
        def __rmul__(self, matrix):
            return matrix.shape

    A = made(where, "csr", kind=kind)
    assert A * Other() == (3, 3)
    with pytest.raises(TypeError, match="unsupported operand"):
        None * A


def test_selecting_from_coo_costs_only_its_entries(where):
    n = 2**40
    triplets = [1.0, 2, 4], ([5, n - 1, 5], [7, 0, 7])
    A = sparse.coo_array(triplets, (n, n), device=where.device)
    assert float(A[5, 7]) == 5
    assert dense(where, A[4:6, 6:8]) == [[0, 0], [0, 5]]
    assert dense(where, A[[-1, 5, -1], :8:7]) == [[2, 0], [0, 5], [2, 0]]


def test_a_matrix_stays_2d_with_a_new_axis(where):
    assert where.get(made(where, "csr", kind="matrix")[0, 2, None]).tolist() == [[2]]


def test_a_sum_shares_the_pattern_of_an_operand_that_has_every_entry(kernels, rng):
    dense = np.triu(rng.integers(2, 9, (70, 70))).astype(float)
    A, identity = (sparse.csr_array(kernels.put(x)) for x in (dense, np.eye(70)))
    for B, expected in [(identity - A, np.eye(70) - dense), (A.maximum(identity), dense)]:
        assert B._checked() is A._checked()
        B.indices[0] = 1
        assert A.indices[0] == 0 and kernels.get(B.data).tolist() == expected[dense > 0].tolist()
    # As many entries as A has, but one has cancelled and one is new.
    other = np.zeros_like(dense)
    other[0, 69], other[69, 0] = -dense[0, 69], 1
    B = A + sparse.csr_array(kernels.put(other))
    assert B.nnz == A.nnz and kernels.get(B.toarray()).tolist() == (dense + other).tolist()


@pytest.mark.parametrize("index", ["int32", "int64"])
def test_a_vector_of_rows_is_checked_as_it_is_read(where, rng, index):
    dense = rng.integers(0, 3, (50, 9)) * (rng.random((50, 1)) < 0.7)
    A, rows = sparse.csr_array(where.put(dense)), rng.integers(-50, 50, 6000).astype(index)
    assert where.get(A[where.put(rows)[::2]].toarray()).tolist() == dense[rows[::2]].tolist()
    for bad in (50, -51, np.iinfo(index).min, np.iinfo(index).max):
        for chosen in ([bad], [0, bad, 3], [bad] * 4):
            with pytest.raises(IndexError, match="out of range"):
                A[where.put(np.array(chosen, index))]
