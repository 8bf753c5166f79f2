"""Switched, CuPy's sparse methods agree with dense NumPy, even where plain CuPy's do not."""

import numpy as np
import pytest
import scipy.sparse

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

# Of a sparse matrix and another, or of two dense arrays.
EXPRESSIONS = {
    "argmax of rows": lambda A, B: A.argmax(axis=1),
    "argmin of columns": lambda A, B: A.argmin(axis=0),
    "argmax": lambda A, B: A.argmax(),
    "argmin": lambda A, B: A.argmin(),
    "max of rows": lambda A, B: A.max(axis=1),
    "min": lambda A, B: A.min(),
    "abs": lambda A, B: abs(A),
    "sign": lambda A, B: np.sign(A) if isinstance(A, np.ndarray) else A.sign(),
    "square": lambda A, B: A**2,
    "to flags": lambda A, B: A.astype(bool),
    "from flags": lambda A, B: (A > 0).astype("f"),
    "flags over a half": lambda A, B: (A > 0) > 0.5,
    "zeros": lambda A, B: A == 0,
    "not one": lambda A, B: A != 1,
    "flags by two": lambda A, B: A.astype(bool) / 2,
    "or NaN": lambda A, B: (
        np.maximum(A, np.nan) if isinstance(A, np.ndarray) else A.maximum(np.nan)
    ),
    "complex max of rows": lambda A, B: (A * (1 + 2j)).max(axis=1),
    "at most": lambda A, B: A <= B,
    "maximum": lambda A, B: np.maximum(A, B) if isinstance(A, np.ndarray) else A.maximum(B),
    "rows and a step": lambda A, B: A[[3, 0, 3], ::2],
    "pairs": lambda A, B: A[[3, 0, 2], [1, 1, 4]],
    "diagonal": lambda A, B: A.diagonal(),
    "sum": lambda A, B: A.sum(axis=0),
}


def untidy(rng, format, has_nan):
    """With stored zeros and repeats, in no order."""
    indptr = np.r_[0, np.sort(rng.integers(0, 17, 4)), 16]
    data = rng.integers(-2, 2, 16) * 1.0
    data[0] = np.nan if has_nan else data[0]
    matrix = scipy.sparse.csr_array((data, rng.integers(0, 5, 16), indptr), (5, 5))
    return matrix.T if format == "csc" else matrix.asformat(format)


def as_dense(result):
    result = result.get() if hasattr(result, "get") else result
    return result.toarray() if scipy.sparse.issparse(result) else np.asarray(result)


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_untidy_matrices(cupy, switched, rng, name, format):
    kind = getattr(switched, f"{format}_array")
    if format == "coo" and ("min" in name or ("max" in name and name != "maximum")):
        kind = switched.csr_array  # CuPy's COO has no extremes
    for trial in range(8):
        pair = [untidy(rng, format, trial % 4 == 3) for _ in range(2)]
        result = EXPRESSIONS[name](*map(kind, pair))
        expected = EXPRESSIONS[name](*(matrix.toarray() for matrix in pair))
        np.testing.assert_array_equal(as_dense(result), expected)


def test_a_stored_zero_is_the_first_maximum(cupy, switched):
    A = switched.csr_matrix(scipy.sparse.csr_matrix(([-2.0, 0], [0, 1], [0, 2]), (1, 4)))
    assert A.argmax(axis=1).tolist() == (-A).argmin(axis=-1).tolist() == [[1]]


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_assignments(cupy, switched, rng, format):
    for _ in range(8):
        matrix = untidy(rng, format, True) * 1e20
        A, expected = getattr(switched, f"{format}_array")(matrix), matrix.toarray()
        A[[0, 1, 4], [2, 2, 0]] = expected[[0, 1, 4], [2, 2, 0]] = 7
        np.testing.assert_array_equal(as_dense(A), expected)
        A.setdiag(cupy.array([1.0, 2, 3]), 1), A.setdiag(0.5)
        expected[[0, 1, 2], [1, 2, 3]], expected[range(5), range(5)] = [1, 2, 3], 0.5
        np.testing.assert_array_equal(as_dense(A), expected)


def test_edited_triplets_are_summed_again(cupy, switched):
    A = switched.coo_matrix(cupy.diag(cupy.array([1.0, 2, 3])))
    A.row[:], A.col[:] = 1, 1
    assert A.diagonal().tolist() == [0, 6, 0] and A.count_nonzero() == 1


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_toarray_writes_out(cupy, switched, format):
    out = cupy.full((2, 2), 7.0)
    assert switched.eye(2, format=format).toarray(out=out) is out
    assert out.tolist() == [[1, 0], [0, 1]]


def test_reading_leaves_a_matrix_on_its_buffers(cupy, switched):
    indices, x = cupy.array([0, 2, 1, 2], "i4"), cupy.array([1.0, 10, 100])
    A = switched.csr_matrix((cupy.arange(1.0, 5), indices, cupy.array([0, 2, 4], "i4")), (2, 3))
    A @ x
    indices[:] = cupy.array([2, 0, 1, 1])
    assert (A.diagonal().tolist(), A.count_nonzero(), float(A.max())) == ([2, 7], 3, 7)
    assert (A + A).nnz == A.multiply(A).nnz == (A > 0).nnz == A.nonzero()[0].size == 3
    assert not A.has_canonical_format and (A @ x).tolist() == [102, 70]
    indices[:] = cupy.array([0, 1, 0, 1])
    assert (A @ x).tolist() == [21, 43]


def test_strided_arrays(cupy, switched):
    edges = cupy.array([[0, 0], [0, 2], [1, 1], [1, 2]], "i4")
    A = switched.csr_matrix((cupy.arange(1.0, 5), edges[:, 1], cupy.array([0, 2, 4], "i4")), (2, 3))
    assert A.diagonal().tolist() == [1, 3]
    assert A.multiply(A).toarray().tolist() == [[1, 0, 4], [0, 9, 16]]
    B = (A * (1 + 1j))[:, ::-1]
    B.real.sort_indices()
    assert B.toarray().real.tolist() == [[2, 0, 1], [4, 3, 0]]


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_lines_count_from_the_end(cupy, switched, format):
    A = getattr(switched, f"{format}_matrix")(cupy.array([[1.0, 2], [3, 4]]))
    assert (as_dense(A.getrow(-1)).tolist(), as_dense(A.getcol(-1)).tolist()) == (
        [[3, 4]],
        [[2], [4]],
    )
    assert as_dense((1j * A).max(axis=1)).tolist() == [[2j], [4j]]
    with pytest.raises(IndexError, match="index 2 is out of range"):
        A.getrow(2)


def test_a_diagonal_longer_than_its_data(cupy, switched):
    assert switched.dia_matrix(([[1.0, 2]], [0]), shape=(3, 3)).diagonal().tolist() == [1, 2, 0]
