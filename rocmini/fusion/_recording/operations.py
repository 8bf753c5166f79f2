"""What is recorded of one call, and which functions have kernels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .views import View

# The other names are those of the graph's nodes.
ROLL, DOT, CONCATENATE = "roll", "dot", "concatenate"
DTYPES = frozenset(np.dtype(char) for char in "?bhilqBHILQfdFD")
NUMBERS = frozenset({bool, int, float, complex, *(np.dtype(c).type for c in "?bhilqBHILQfdFD")})

# The kinds of dtype in which each function computes. CuPy's complex `log` and `power` have rounding
# errors of their own, which no other formula would follow.
_BY_KINDS = {
    "biufc": "cast add multiply equal not_equal where",
    "biuf": "less less_equal greater greater_equal minimum maximum clip",
    "biu": "bitwise_and bitwise_or bitwise_xor invert",
    "iufc": "subtract negative square absolute conjugate",
    "iuf": "sign floor_divide remainder small_power",
    "fc": "divide reciprocal sqrt exp sin cos sinh cosh isnan isinf isfinite nan_to_num",
    "f": "power exp2 expm1 log log2 log10 log1p tan tanh arcsin arccos arctan arctan2 arcsinh "
    "arccosh arctanh hypot floor ceil rint trunc",
    "c": "angle",
}
KINDS = {name: kinds for kinds, names in _BY_KINDS.items() for name in names.split()}


class Number(NamedTuple):
    """One of the numbers that were recorded, which may change from call to call."""

    position: int
    dtype: np.dtype


class Rule(NamedTuple):
    """What a call computes, from its operands' shapes and dtypes."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    detail: Any  # as for a node, a roll's starts, a concatenation's axis, or if a dot conjugates
    unfused: Callable[..., Any]  # takes the operands and the array for the result


class Operation(NamedTuple):
    rule: Rule
    operands: tuple[View | Number, ...]
    out: View

    @property
    def reads(self) -> list[View]:
        return [operand for operand in self.operands if isinstance(operand, View)]
