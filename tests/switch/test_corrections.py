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
