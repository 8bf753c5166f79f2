"""Elementwise arithmetic as plain data, and its C++. Only the names listed here become code."""

from typing import NamedTuple

import numpy as np

from rocmini.runtime.declarations import c_type

INPUTS = "value", "operand", "scalar"  # the kernel's own value; an array's item; a number

# The functions of arithmetic.cuh, by their rough count of instructions on real numbers.
_BY_WEIGHT = {
    1: "cast add subtract multiply multiply_by_number scale negative square conjugate real imag "
    "where equal not_equal less less_equal greater greater_equal bitwise_and bitwise_or "
    "bitwise_xor invert isnan isinf isfinite floor ceil rint trunc",
    4: "absolute sign minimum maximum clip small_power nan_to_num",
    10: "divide divide_by_number reciprocal sqrt exp exp2",
    25: "hypot log log2 log10 log1p expm1 tanh sin cos",
    50: "sinh cosh tan arcsin arccos arctan arctan2 angle power arcsinh arccosh arctanh "
    "floor_divide remainder",
}
PERIODIC = "exp", "sin", "cos", "sinh", "cosh"  # on complex numbers at least
WEIGHTS = {name: weight for weight, names in _BY_WEIGHT.items() for name in names.split()}


class Term(NamedTuple):
    """A function of earlier terms, or one of the `INPUTS` with its number."""

    name: str
    dtype: np.dtype
    arguments: tuple[int, ...] = ()


Formula = tuple[Term, ...]


def weight(term: Term) -> int:
    own = WEIGHTS.get(term.name, 0)
    is_double = term.dtype.char in "dD" and own >= 10
    return own * (3 if term.dtype.kind == "c" and own else 1) * (1 + is_double)


def header(may_branch: bool, is_loop: bool = False) -> str:
    """A branch keeps later loads from being in flight, so allow it only where none follow."""
    flags = f"constexpr bool MAY_BRANCH = {may_branch:d}, IS_LOOP = {is_loop:d};"
    return f'{flags}\n#include "runtime/kernels/arithmetic.cuh"'


def statements(formula: Formula, item: str = "{}") -> str:
    """Defines `t0`, `t1` and so on. `item` makes an operand's item from its name."""
    lines = []
    for number, (name, dtype, arguments) in enumerate(formula):
        kind, given = c_type(dtype), ", ".join(f"t{argument:d}" for argument in arguments)
        if name == "value":
            text = name
        elif name in INPUTS:
            text = (item if name == "operand" else "{}").format(f"{name}_{arguments[0]:d}")
        elif name in WEIGHTS:
            text = given if name == "cast" else f"op::{name}({given})"
        else:
            raise ValueError(f"a formula has no function {name!r}")
        lines.append(f"const {kind} t{number} = op::as<{kind}>({text});")
    return "\n".join(lines)
