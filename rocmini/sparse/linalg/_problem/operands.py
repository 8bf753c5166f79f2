"""Checks and converts the matrices and operators that the solvers accept."""

import sys
from typing import Any, Protocol, TypeAlias, cast, runtime_checkable

import numpy as np

from rocmini.runtime.arrays import readable
from rocmini.runtime.executor import Array, ArrayLike, Backend
from rocmini.runtime.importing import scipy
from rocmini.runtime.locating import is_gpu_array, is_scipy_sparse, locate
from rocmini.sparse._matrix.assembly import SparseLike, is_cupy_sparse
from rocmini.sparse._matrix.host_formats import HostFormat
from rocmini.sparse._matrix.matrix import SparseMatrix, from_csr
from rocmini.sparse._matrix.operands import as_matrix, for_products
from rocmini.sparse._matrix.snapshot import Snapshot
from rocmini.sparse._spmv.operator import NativeOperator
from rocmini.sparse._storage.entries import Csr


@runtime_checkable
class Operator(Protocol):
    """What every solver takes for ``A`` and ``M``: something with a shape that multiplies a vector.

    rocmini's matrices and snapshots satisfy it, as do SciPy's and CuPy's ``LinearOperator`` and
    any class of yours with these two members. A ``dtype`` is used if there is one, and the
    least-squares solvers also need ``rmatvec``.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and columns."""

    def matvec(self, x: Array, /) -> Array:
        """The product with x, a vector on b's device. It must not modify x."""


OperatorLike: TypeAlias = Operator | SparseLike | ArrayLike


def checked_operator(name: str, A: Any) -> Any:
    """A 2-D operator. CuPy's matrices are wrapped, since they would call the vendor's library."""
    if is_cupy_sparse(A):
        A = for_products(A, "gpu")
    elif isinstance(A, HostFormat):
        A = A.tocsr()
    elif not hasattr(A, "matvec") and not is_scipy_sparse(A):
        backend, dense = locate(name, A)
        if dense.dtype.kind not in "biufc":
            raise TypeError(
                f"{name} must be a matrix, or an operator with shape and matvec; "
                f"got {type(A).__name__}"
            )
        with backend.scope():
            A = backend.xp.atleast_2d(readable(backend, dense))
    if len(getattr(A, "shape", ())) != 2:
        raise ValueError(f"{name} must be 2-D; got shape {getattr(A, 'shape', None)}")
    return A


def is_stored(A: Any) -> bool:
    """Whether a checked operator's entries can be read."""
    return isinstance(A, SparseMatrix | Snapshot) or not hasattr(A, "matvec")


def checked_matrix(A: Any) -> Any:
    """A square matrix for a direct method: rocmini's, SciPy's or a dense one."""
    A = A.tocsr() if isinstance(A, Snapshot) else checked_operator("A", A)
    if not is_stored(A):
        raise TypeError(f"A must be a matrix with stored entries; got {type(A).__name__}")
    check_square(A)
    return A


def to_host_csc(A: Any) -> Any:
    """A copy of a stored operator, as SciPy's `csc_array` of a type that SuperLU takes."""
    if isinstance(A, SparseMatrix | Snapshot):
        A = cast(Any, A).get()
    elif is_gpu_array(A):
        A = for_products(A, "gpu").get()
    dtype = np.promote_types(A.dtype, np.float32)
    return scipy.sparse.csc_array(A.astype(solver_dtype(dtype)))


def canonical_copy(backend: Backend, A: Any, dtype: np.dtype) -> Any:
    """A canonical `csr_array` with its own copy of the values. It may share A's pattern."""
    _, data, pattern = as_matrix(backend, A)._csr().summed()
    data = backend.copied(data) if data.dtype == dtype else data.astype(dtype)
    return from_csr(Csr(backend, data, pattern), False, False)


def check_square(A: Any) -> None:
    if len(A.shape) != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"expected square matrix, but A has shape {A.shape}")


def is_on_gpu(A: Any) -> bool | None:
    """None for an operator that may take either kind of vector."""
    if isinstance(A, NativeOperator):
        return A.device == "gpu"
    if hasattr(A, "matvec"):
        is_used = "scipy.sparse.linalg" in sys.modules
        return False if is_used and isinstance(A, scipy.sparse.linalg.LinearOperator) else None
    return is_gpu_array(A)


def check_device_of(name: str, A: Any, vector_name: str, on_gpu: bool) -> None:
    """rocmini's GPU matrices accept host vectors too; other operators need a matching device."""
    found = is_on_gpu(A)
    if found is not None and found != on_gpu and not (found and isinstance(A, NativeOperator)):
        first, second = (name, vector_name) if found else (vector_name, name)
        raise TypeError(f"{first} is on the GPU but {second} is on the host; move one of them")


def solver_dtype(*dtypes: Any) -> np.dtype:
    """As in SciPy, anything but single and double precision counts as double."""
    chars = [np.dtype(dtype).char for dtype in dtypes if dtype is not None]
    return np.result_type(*(c if c in "fdFD" else "D" if c == "G" else "d" for c in chars or "d"))


def complex_if_needed(dtype: np.dtype, name: str, start: Any) -> np.dtype:
    is_complex = start is not None and locate(name, start)[1].dtype.kind == "c"
    return solver_dtype(dtype, "F") if is_complex else dtype
