"""What rocmini's other packages may use of the FFT. It is not a public interface."""

# isort: off
# Describe a transform: SciPy's arguments as a `Request`, which `variants` rolls, crops or filters.
from ._problem.request import Kind, Norm, Request, along_axes, along_one_axis
from ._problem.request import floating_dtype, integers
from ._problem.forms import Form, Line
from ._problem import variants
from ._planning.factoring import padded_length

# Run a request on arrays: in place, or into a result with a chosen memory order.
from ._execution.execute import NO_FACTORS, can_overwrite, check_limits, execute
from ._execution.orders import MemoryOrder

# Hooks: extra work on each item as a kernel loads it, filters it or stores it.
from ._problem.hooks import Apply, Hook, HookChain, Hooks, Operand, Rotate, Within
from ._problem.frames import EXTENSIONS, Frame, Framing

# Plan a whole transform with the caller's hooks, as fusion does.
from ._execution.execute import likely_problem, problem_for
from ._planning.planner import Problem
from ._planning.sweeps import Buffer
from ._codegen.steps import schedule_of

# Plan one kernel whose blocks hold whole lines, as the short-time transforms and resampling do.
from ._planning.sweeps import Route, Rows
from ._codegen.steps import single_sweep
from ._execution.usage import program_if_hot
