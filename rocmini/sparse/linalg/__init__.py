"""`scipy.sparse.linalg`'s iterative solvers. CG and BiCGSTAB are rocmini's own fused kernels."""

from typing import TYPE_CHECKING, NoReturn

import scipy.sparse.linalg

from .delegated import eigsh, gmres, lobpcg, lsmr, minres, svds
from .interface import LinearOperator, aslinearoperator
from .krylov import bicgstab, cg
from .norms import norm

__all__ = [
    "LinearOperator", "aslinearoperator", "bicgstab", "cg", "eigsh", "gmres", "lobpcg", "lsmr",
    "minres", "norm", "svds",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        advice = f"; use scipy.sparse.linalg.{name} on A.get()"
        is_scipys = name in scipy.sparse.linalg.__all__
        raise AttributeError(f"rocmini.sparse.linalg has no {name}{advice * is_scipys}")
