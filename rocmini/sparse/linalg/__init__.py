"""`scipy.sparse.linalg`'s iterative solvers. CG and BiCGSTAB are rocmini's own fused kernels."""

from typing import TYPE_CHECKING, Any

import scipy.sparse.linalg

from rocmini.runtime.dispatch import default_place

from ._problem.operands import Operator
from .delegated import eigsh, gmres, lobpcg, lsmr, minres, svds
from .interface import aslinearoperator, library
from .krylov import bicgstab, cg
from .norms import norm

__all__ = [
    "LinearOperator", "Operator", "aslinearoperator", "bicgstab", "cg", "eigsh", "gmres", "lobpcg",
    "lsmr", "minres", "norm", "svds",
]  # fmt: skip


def _look_up(name: str) -> Any:
    if name == "LinearOperator":  # CuPy's class if there is a GPU, or else SciPy's
        return library(default_place().on_gpu).LinearOperator
    advice = f"; use scipy.sparse.linalg.{name} on A.get()" * (name in scipy.sparse.linalg.__all__)
    raise AttributeError(f"rocmini.sparse.linalg has no {name}{advice}")


if TYPE_CHECKING:
    LinearOperator: Any
else:
    __getattr__ = _look_up
