"""Linear operators, which are CuPy's for GPU vectors and SciPy's for host vectors."""

import sys
from typing import Any

import numpy as np
import scipy.sparse.linalg

from ...runtime.dispatch import default_place, gpu_module
from ...runtime.executor import HOST
from ..operator import Operator
from .operands import checked_operator, is_on_gpu


def library(on_gpu: bool) -> Any:
    return gpu_module().peer("sparse.linalg") if on_gpu else scipy.sparse.linalg


def handed_over(A: Any, on_gpu: bool, dtype: np.dtype | None = None) -> Any:
    """A as that library's routines take it. `dtype` is the type that they should compute in."""
    if isinstance(A, Operator) and A._place() is HOST:
        A = A._on_host()  # which SciPy can also factorise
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


def aslinearoperator(A: Any) -> Any:
    """A as CuPy's `LinearOperator` if it is on the GPU, or else as SciPy's."""
    if isinstance(A, LinearOperator):
        return A
    A = checked_operator("A", A)
    on_gpu = follows_gpu(A)
    return library(on_gpu).aslinearoperator(handed_over(A, on_gpu))


class _LinearOperator:
    """CuPy's `LinearOperator` if there is a GPU, or else SciPy's: to call, subclass or test for.

    If `matvec` is a method of a rocmini matrix it follows that matrix. `device` overrides both.
    """

    def __call__(
        self,
        shape: Any,
        matvec: Any,
        rmatvec: Any = None,
        matmat: Any = None,
        dtype: Any = None,
        rmatmat: Any = None,
        *,
        device: str | None = None,
    ) -> Any:
        if device is None and isinstance(owner := getattr(matvec, "__self__", None), Operator):
            device = owner.device
        kind = library(default_place(device).on_gpu).LinearOperator
        return kind(shape, matvec, rmatvec=rmatvec, matmat=matmat, dtype=dtype, rmatmat=rmatmat)

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (library(default_place().on_gpu).LinearOperator,)

    def __instancecheck__(self, value: Any) -> bool:
        libraries = scipy.sparse.linalg, sys.modules.get("cupyx.scipy.sparse.linalg")
        return any(module and isinstance(value, module.LinearOperator) for module in libraries)


LinearOperator: Any = _LinearOperator()
