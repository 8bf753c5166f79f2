"""Assembly code for SciPy's LIL and DOK runs after changing one import."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse

from rocmini import sparse
from rocmini.runtime.dispatch import default_backend

each_class = pytest.mark.parametrize("name", ["lil_array", "lil_matrix", "dok_array", "dok_matrix"])


def assembled(library, name):
    A = getattr(library, name)((6, 6))
    for i in range(5):
        A[np.ix_([i, i + 1], [i, i + 1])] += np.array([[1.0, -1], [-1, 1]])
    A[0, :] = 0
    A[0, 0] += 2
    A[5:, 1:3] = A[1:2, :2]
    A.setdiag([3, 4], 4)
    A[3, 3] += 1
    A *= 2
    return A


def test_assembly(where):
    for name in "lil_array", "dok_matrix":
        A, expected = (assembled(library, name) for library in (sparse, scipy.sparse))
        for format in "csr", "csc", "coo", "ell":
            converted = getattr(A, f"to{format}")()
            assert type(converted) is getattr(sparse, format + name[3:])
            assert converted._backend() is default_backend()
            np.testing.assert_array_equal(converted.get().toarray(), expected.toarray())
            back = getattr(converted, f"to{name[:3]}")()
            assert type(back) is type(A) and (back != A).nnz == 0


EXPRESSIONS = [
    "A + A.T", "A - 2 * A", "A @ A", "A * A", "A / 4", "-A", "abs(A)", "A ** 2", "A.T", "A[1:3]",
    "A[2, 3]", "A.sum(axis=0)", "A.diagonal()", "A @ x", "x @ A", "A.dot(x)", "A.astype('f')",
    "A.copy()", "A > 1", "A.multiply(A)", "A.reshape(4, 9)", "A.nnz", "A.todok().tolil()",
    "S.kron(A, A)", "S.vstack([A, A])", "S.triu(A)", "S.csc_array(A)", "S.eye_array(6) + A",
    "A @ S.eye_array(6)", "S.linalg.spsolve(A, x)", "S.linalg.norm(A)", "S.issparse(A)",
    "isinstance(A, S.sparray)", "isinstance(A, S.spmatrix)",
    "S.isspmatrix(A)", "S.isspmatrix_lil(A)", "S.isspmatrix_dok(A)", "S.eye(3, format='lil')",
    "type(A)(S.eye(3))", "type(A)([[1, 2]])", "S.bmat([[A, None], [None, A]], format='dok')",
]  # fmt: skip


@each_class
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_expressions_match_scipys(where, name):
    for expression in EXPRESSIONS:
        found, expected = (
            eval(expression, {"S": S, "A": assembled(S, name), "x": np.arange(6.0)})
            for S in (sparse, scipy.sparse)
        )
        if scipy.sparse.issparse(expected):
            assert sparse.issparse(found), expression
            if expected.format in ("lil", "dok") and "S.eye_array" not in expression:
                assert type(found).__name__ == type(expected).__name__, expression
            found, expected = found.get().toarray(), expected.toarray()
        found = found.get() if hasattr(found, "get") else found
        np.testing.assert_allclose(found, expected, atol=1e-12, err_msg=expression)


@each_class
def test_operands_on_the_device(where, name):
    A, x = assembled(sparse, name), where.put(np.arange(6.0))
    A[3, 4], A[2, :] = x[5], x
    A[0, [0, 1]] = [x[2], x[0]]
    dense = A.toarray()
    assert (dense[3, 4], *dense[2]) == (5, *range(6))
    np.testing.assert_allclose(where.get(A @ x), dense @ np.arange(6))
    np.testing.assert_allclose(where.get(A.dot(x)), dense @ np.arange(6))
    solution = sparse.linalg.gmres(A, x, rtol=1e-12)[0]
    np.testing.assert_allclose(dense @ where.get(solution), np.arange(6), atol=1e-9)


@each_class
def test_copies_are_independent(name):
    A = assembled(sparse, name)
    for other in A.get(), copy.copy(A), copy.deepcopy(A), pickle.loads(pickle.dumps(A)):
        assert type(other).__name__ == name and other[1, 1] == A[1, 1]
        other[1, 1] = 99
        assert A[1, 1] != 99


def test_each_formats_own_members():
    lil, dok = sparse.lil_array((2, 3)), sparse.dok_array((2, 3))
    lil.rows[1], lil.data[1] = [2], [7.0]
    lil.resize(3, 3)
    assert lil.tocsr().get()[1, 2] == 7 and lil.shape == (3, 3) and len(list(lil)) == 3
    dok[1, 2] = dok[0, 0] = 7
    del dok[0, 0]
    assert (dok.get((1, 2)), dok.get((0, 1), 5), (1, 2) in dok, len(dok)) == (7, 5, True, 1)
    assert dict(dok.items()) == {(1, 2): 7}
    with pytest.raises(NotImplementedError, match="diags_array"):
        lil.todia()
