"""`scipy.sparse.linalg`'s solvers, on rocmini's own kernels. None modifies its arguments."""

from typing import TYPE_CHECKING, Any

from rocmini.runtime.dispatch import default_backend
from rocmini.runtime.importing import lazy_names, scipy

from ._problem.operands import Operator
from ._triangular.incomplete import IncompleteLU
from ._triangular.superlu import SuperLU
from .arnoldi import eigs
from .block_spectra import lobpcg
from .direct import factorized, ilu0, spilu, splu, spsolve, spsolve_triangular
from .exponential import expm_multiply
from .interface import aslinearoperator, linalg_module
from .krylov import bicgstab, cg, cgs, gmres, minres
from .least_squares import lsmr, lsqr
from .multigrid import Multigrid, amg
from .norms import norm
from .powers import matrix_power
from .spectra import eigsh, svds

__all__ = [
    "ArpackError", "ArpackNoConvergence", "IncompleteLU", "LinearOperator", "MatrixRankWarning",
    "Multigrid", "Operator", "SuperLU", "amg", "aslinearoperator", "bicgstab", "cg", "cgs", "eigs",
    "eigsh", "expm_multiply", "factorized", "gmres", "ilu0", "lobpcg", "lsmr", "lsqr",
    "matrix_power", "minres", "norm", "spilu", "splu", "spsolve", "spsolve_triangular", "svds",
]  # fmt: skip


def _look_up(name: str) -> Any:
    if name == "LinearOperator":  # CuPy's class if there is a GPU, or else SciPy's
        return linalg_module(default_backend().on_gpu).LinearOperator
    is_scipys = not name.startswith("_") and name in scipy.sparse.linalg.__all__
    advice = f"; use scipy.sparse.linalg.{name} on A.get()" * is_scipys
    raise AttributeError(f"rocmini.sparse.linalg has no {name}{advice}")


if TYPE_CHECKING:
    from scipy.sparse.linalg import ArpackError, ArpackNoConvergence, MatrixRankWarning

    LinearOperator: Any
else:
    _SCIPYS = {"scipy.sparse.linalg": "ArpackError ArpackNoConvergence MatrixRankWarning"}
    __getattr__, __dir__ = lazy_names(__name__, _SCIPYS, _look_up)
