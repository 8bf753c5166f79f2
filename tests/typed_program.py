"""A user's program, for mypy alone. Each ignored error must occur, or the ignore is an error."""

from typing import assert_type

import numpy as np

import rocmini
from rocmini import sparse
from rocmini.fft import fft, fftn


def accepted(A: sparse.csr_array, M: sparse.coo_matrix) -> None:
    x = np.ones(4)
    assert_type(A.sqrt(), sparse.csr_array)
    assert_type(A.sqrt().optimize().tocsr(), sparse.csr_array | sparse.csr_matrix)
    assert_type(A.T.tocsr().tocoo(), sparse.coo_array | sparse.coo_matrix)
    assert_type(M.tocsc(), sparse.csc_matrix)
    assert_type(sparse.eye_array(4).tocsr(), sparse.csr_array)
    assert_type(sparse.linalg.cg(A.optimize(), x, M=sparse.diags([1.0] * 4))[1], int)
    print(sparse.kron(A, M).sqrt().optimize().tocsr().indptr, sparse.eye(4).indices, A @ x)
    print(fft([1, 2], np.int64(4), norm="ortho"), fftn(x, axes=0), rocmini.dask.fftn(x))
    assert_type(rocmini.fuse(len)(x), int)
    operator: sparse.linalg.Operator = A.optimize()
    with rocmini.profile() as seen:
        operator.matvec(x)
    assert_type(seen.launches[0].seconds, float)


def rejected(A: sparse.csr_array) -> None:
    x = np.ones(4)
    A.tocrs()  # type: ignore[attr-defined]
    A.optimize().tocrs()  # type: ignore[attr-defined]
    sparse.csr_array(x).T.copy().tocrs()  # type: ignore[union-attr]
    sparse.eye(4).tocrs()  # type: ignore[attr-defined]
    sparse.hstack([A, A]).tocrs()  # type: ignore[union-attr]
    sparse.linalg.cgg(A, x)  # type: ignore[attr-defined]
    rocmini.ftt(x)  # type: ignore[attr-defined]
    fft(x, axes=0)  # type: ignore[call-arg]
    fft(x, norm="orhto")  # type: ignore[arg-type]
    sparse.linalg.cg(A, x, 0, 1e-8)  # type: ignore[call-arg]
