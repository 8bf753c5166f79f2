"""Elementwise and reduction snippets, in CuPy's notation, and their form as plain kernels.

CuPy compiles a snippet itself. The emulator and the AMD compile gate use `as_kernel`.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .declarations import I64, U64, Struct, c_type
from .spec import Kernel

WRAPPER_THREADS = 64
VIEW = Struct.of("ViewFields", start=U64, row_stride=I64, stride=I64)


class Parameter(NamedTuple):
    raw: bool
    type: str  # one letter for a type taken from the argument, else a dtype's name
    name: str


def _parse(parameters: str) -> list[Parameter]:
    words = [parameter.split() for parameter in parameters.split(",")]
    return [Parameter(word[0] == "raw", word[-2], word[-1]) for word in words]


@dataclass(frozen=True, eq=False)
class Snippet:
    name: str
    inputs: str
    outputs: str

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        return _parse(f"{self.inputs}, {self.outputs}")

    def as_kernel(self, dtypes: tuple[np.dtype, ...]) -> Kernel:
        """A kernel that takes `(depth, width)` and a `View` of each argument, of these dtypes."""
        types: dict[str, np.dtype] = {}
        for parameter, dtype in zip(self.parameters, dtypes, strict=True):
            wanted = dtype if len(parameter.type) == 1 else np.dtype(parameter.type)
            if types.setdefault(parameter.type, wanted) != dtype:
                raise TypeError(f"{self.name}: {parameter.name} must be {types[parameter.type]}")
        views = ", ".join(f"View<{p.type}> {p.name}_view" for p in self.parameters)
        text = "\n".join(
            [
                '#include "runtime/kernels/view.cuh"',
                *(
                    f"using {name} = {c_type(dtype)};"
                    for name, dtype in types.items()
                    if name != "bool"
                ),
                f"KERNEL(i64 _depth, i64 _width, {views}) {{",
                "for (i64 i = grid_thread(THREADS); i < _width; i += grid_threads(THREADS)) {",
                self._loop_body(),
                "}}",
            ]
        )
        return Kernel.of(self.name, None, threads=WRAPPER_THREADS, generated=text, declares=(VIEW,))

    def _loop_body(self) -> str:
        raise NotImplementedError


def _bind(parameters: str, qualifier: str, depth: str = "0") -> str:
    return "".join(
        f"auto {name} = {name}_view;"
        if raw
        else f"{qualifier} {type_}& {name} = {name}_view.at({depth}, i);"
        for raw, type_, name in _parse(parameters)
    )


@dataclass(frozen=True, eq=False)
class Elementwise(Snippet):
    """Runs `body` for each index `i` of its vectors."""

    body: str

    def _loop_body(self) -> str:
        return f"{_bind(self.inputs, 'const')}{_bind(self.outputs, '')}\n{self.body};"


@dataclass(frozen=True, eq=False)
class Reduction(Snippet):
    """Folds `mapped` over the first axis with `combined`, an expression in `a` and `b`."""

    mapped: str
    combined: str
    finish: str
    accumulator: str
    identity: str

    def _loop_body(self) -> str:
        return f"""
            {self.accumulator} a = {self.identity};
            for (i64 _row = 0; _row < _depth; _row++) {{
                {_bind(self.inputs, "const", "_row")}
                const {self.accumulator} b = {self.mapped};
                a = {self.combined};
            }}
            {_bind(self.outputs, "")}
            {self.finish};"""
