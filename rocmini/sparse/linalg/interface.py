"""Linear operators, which are CuPy's for GPU vectors and SciPy's for host vectors."""

import functools
import sys
from typing import Any, cast

from rocmini.runtime.dispatch import default_backend, gpu_module
from rocmini.runtime.importing import scipy
from rocmini.sparse._matrix.assembly import is_cupy_sparse
from rocmini.sparse._matrix.operands import live

from ._problem.operands import OperatorLike, checked_operator, is_on_gpu

_PRODUCTS = "matvec", "rmatvec", "matmat", "rmatmat"


def linalg_module(on_gpu: bool) -> Any:
    return gpu_module().peer("sparse.linalg") if on_gpu else scipy.sparse.linalg


def _to_library_operator(A: Any, on_gpu: bool) -> Any:
    """Wraps A for CuPy's or SciPy's routines."""
    library = linalg_module(on_gpu)
    if not hasattr(A, "matvec"):
        if not on_gpu:
            return A
        A = library.aslinearoperator(A)
    products = {name: getattr(A, name, None) for name in _PRODUCTS}
    return library.LinearOperator(A.shape, dtype=getattr(A, "dtype", None), **products)


def _wrap_cupy_matrix(A: Any) -> Any:
    """CuPy replaces a matrix's arrays when it sums duplicates, so each product looks them up."""

    def product(name: str, x: Any) -> Any:
        return getattr(checked_operator("A", A) if A.format == "dia" else live(A), name)(x)

    products = {name: functools.partial(product, name) for name in _PRODUCTS}
    return linalg_module(True).LinearOperator(A.shape, dtype=A.dtype, **products)


def aslinearoperator(A: OperatorLike) -> Any:
    """A matrix as CuPy's ``LinearOperator`` if it is on the GPU, or else as SciPy's.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        A ``LinearOperator`` is returned as it is.

    Returns
    -------
    LinearOperator
        It sees later changes to A. For CuPy's DIA, each product converts A, and so synchronizes.
    """
    libraries = map(sys.modules.get, ("scipy.sparse.linalg", "cupyx.scipy.sparse.linalg"))
    if any(module and isinstance(A, module.LinearOperator) for module in libraries):
        return A
    if is_cupy_sparse(A) and cast(Any, A).ndim == 2:
        return _wrap_cupy_matrix(A)
    A = checked_operator("A", A)
    on_gpu = default_backend().on_gpu if (found := is_on_gpu(A)) is None else found
    return linalg_module(on_gpu).aslinearoperator(_to_library_operator(A, on_gpu))
