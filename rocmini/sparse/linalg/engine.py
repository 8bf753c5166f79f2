"""What rocmini's other packages may use of the solvers. It is not a public interface."""

from ._krylov.bicgstab import BICGSTAB
from ._krylov.cg import CG
from ._krylov.cgs import CGS
from ._krylov.methods import Method, Status
from ._krylov.minres import MINRES
from ._problem.tolerances import tolerance
from ._spectra.lobpcg_checks import LobpcgProblem, checked_lobpcg
from ._triangular.ordering import factorise
from ._triangular.singularity import warn_if_singular
