"""SciPy's other solvers, run by CuPy for GPU vectors and by SciPy for host vectors.

CuPy's signatures differ, so its arguments are passed by keyword and what it lacks is refused.
"""

from .spectra import eigsh, lobpcg, svds
from .systems import gmres, lsmr, minres

__all__ = ["eigsh", "gmres", "lobpcg", "lsmr", "minres", "svds"]
