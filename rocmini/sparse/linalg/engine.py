"""What rocmini's other packages may use of the solvers. It is not a public interface."""

from ._krylov.bicgstab import BICGSTAB
from ._krylov.cg import CG
from ._krylov.cgs import CGS
from ._krylov.methods import Method, Status
from ._krylov.minres import MINRES
from ._problem.actions import backend_of
from ._problem.operands import checked_operator, is_stored
from ._problem.tolerances import tolerance
from ._triangular.ordering import factorise
from ._triangular.singularity import warn_if_singular
