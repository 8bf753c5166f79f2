"""Linear operators, which are CuPy's for GPU vectors and SciPy's for host vectors."""

import sys
from typing import Any

import numpy as np
import scipy.sparse.linalg

from rocmini.runtime.dispatch import default_place, gpu_module
from rocmini.runtime.executor import HOST
from rocmini.sparse._spmv.operator import NativeOperator

from ._problem.operands import OperatorLike, checked_operator, is_on_gpu


def library(on_gpu: bool) -> Any:
    return gpu_module().peer("sparse.linalg") if on_gpu else scipy.sparse.linalg


def handed_over(A: Any, on_gpu: bool, dtype: np.dtype | None = None) -> Any:
    """A as that library's routines take it. `dtype` is the type that they should compute in."""
    if isinstance(A, NativeOperator) and A._place() is HOST:
        A = stored if scipy.sparse.issparse(stored := A._on_host()) else A  # which it can factorise
    if not on_gpu and not hasattr(A, "matvec"):
        return A
    if not hasattr(A, "matvec"):
        A = library(on_gpu).aslinearoperator(A)
    products = {name: getattr(A, name, None) for name in ("matvec", "rmatvec", "matmat", "rmatmat")}
    return library(on_gpu).LinearOperator(
        A.shape, dtype=dtype or getattr(A, "dtype", None), **products
    )


def follows_gpu(A: Any) -> bool:
    on_gpu = is_on_gpu(A)
    return default_place().on_gpu if on_gpu is None else on_gpu


def aslinearoperator(A: OperatorLike) -> Any:
    """A matrix as CuPy's ``LinearOperator`` if it is on the GPU, or else as SciPy's.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        A ``LinearOperator`` is returned as it is.

    Returns
    -------
    LinearOperator
        It multiplies by A's live arrays.

    Notes
    -----
    Waits for the GPU only to convert one of CuPy's matrices.
    """
    libraries = scipy.sparse.linalg, sys.modules.get("cupyx.scipy.sparse.linalg")
    if any(module and isinstance(A, module.LinearOperator) for module in libraries):
        return A
    A = checked_operator("A", A)
    on_gpu = follows_gpu(A)
    return library(on_gpu).aslinearoperator(handed_over(A, on_gpu))
