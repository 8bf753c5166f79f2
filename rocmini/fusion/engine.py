"""What `rocmini.switch` needs to record and run CuPy's calls. It is not a public interface."""

from ._planning.graph import MAX_RANK, REDUCTION, TRANSFORM, Reduction
from ._recording.lowering import Address
from ._recording.operations import (
    CONCATENATE,
    DOT,
    DTYPES,
    KINDS,
    NUMBERS,
    ROLL,
    Number,
    Operation,
    Rule,
)
from ._recording.plans import ALIGNMENT, Fused, are_needed, plan_fused, scratch_of
from ._recording.stretches import Ending, Stretch, Tree
from ._recording.views import View
