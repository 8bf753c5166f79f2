"""The parameters of a map or a reduction, in CuPy's notation, and their C++."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.declarations import c_type

Form = tuple[type, np.dtype, tuple[int, ...]]  # an argument's class, dtype and strides

_VECTOR = """
template <class Item> struct Vector {
  Item* start;
  i64 stride;
  DEVICE Item& operator[](i64 i) const { return start[i * stride]; }
};"""


class Parameter(NamedTuple):
    is_raw: bool  # the code indexes it itself
    type: str  # one letter for a type taken from the argument, else a dtype's name
    name: str
    is_output: bool


@dataclass(frozen=True, eq=False)
class Parameterized:
    """The base of a map and a reduction."""

    name: str
    inputs: str
    outputs: str

    @functools.cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(words[0] == "raw", words[-2], words[-1], is_output)
            for is_output, text in ((False, self.inputs), (True, self.outputs))
            for words in map(str.split, text.split(",") if text else ())
        )

    @functools.cached_property
    def slots(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    def forms(self, scalars: str, strided: str, types: dict[str, np.dtype]) -> tuple[Form, ...]:
        """Of a call whose arguments are contiguous vectors, except those with these names."""
        forms: list[Form] = []
        for _, letter, name, _ in self.parameters:
            dtype = types[letter] if len(letter) == 1 else np.dtype(letter)
            vector = np.ndarray, dtype, (dtype.itemsize * (1 + (name in strided.split())),)
            forms.append((dtype.type, dtype, ()) if name in scalars.split() else vector)
        return tuple(forms)


def forms_of(arguments: tuple[Any, ...]) -> tuple[Form, ...]:
    """All that a plan needs to know of vectors, 0-d arrays and NumPy scalars."""
    return tuple([(type(x), x.dtype, x.strides) for x in arguments])


class Signature(NamedTuple):
    """A kernel's first parameters, for given forms of the arguments."""

    header: str  # the types, and the macros PARAMETERS and ARGUMENTS
    members: list[str]  # what ARGUMENTS initialises: a number or a `Vector` for each parameter
    strides: tuple[int, ...]  # passed after the arguments, for vectors that are not contiguous


def signature(name: str, parameters: tuple[Parameter, ...], forms: tuple[Form, ...]) -> Signature:
    types: dict[str, np.dtype] = {}
    declared, passed, members, strides = [], [], [], {}
    for parameter, (kind, dtype, steps) in zip(parameters, forms, strict=True):
        _, item, own, is_output = parameter
        if types.setdefault(item, dtype if len(item) == 1 else np.dtype(item)) != dtype:
            raise TypeError(f"{name}: {own} must be {types[item]}")
        if issubclass(kind, np.generic):
            declared.append(f"{item} {own}")
            passed.append(own)
            members.append(f"{item} {own}")
            continue
        item, stride = f"{'const ' * (not is_output)}{item}", str(len(steps))
        if steps not in ((), (dtype.itemsize,)):
            (step,) = steps
            strides[stride := f"{own}_stride"] = step // dtype.itemsize
        declared.append(f"{item}* {own}")
        passed.append(f"{{{own}, {stride}}}")
        members.append(f"Vector<{item}> {own}")
    lines = [
        *(f"using {item} = {c_type(dtype)};" for item, dtype in types.items() if item != "bool"),
        _VECTOR,
        "#define PARAMETERS " + ", ".join([*declared, *(f"i64 {stride}" for stride in strides)]),
        "#define ARGUMENTS " + ", ".join(passed),
    ]
    return Signature("\n".join(lines), members, tuple(strides.values()))
