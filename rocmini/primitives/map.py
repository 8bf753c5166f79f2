"""The map: a kernel that runs one piece of code for each index."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel, Step

from .arguments import Form, Parameterized, forms_of, signature

_THREADS = 128


def map_kernel(name: str, text: str, may_exceed_grid: bool = True, **options: Any) -> Kernel:
    """`text` defines what `map.cu` asks for. The options are those of `Kernel.of`."""
    file = "primitives/kernels/map.cu"
    return Kernel.of(name, file, generated=text, MAY_EXCEED_GRID=may_exceed_grid, **options)


def map_step(
    kernel: Kernel, count: int, slots: tuple[str, ...], fixed: tuple[Any, ...], target: Target
) -> Step:
    blocks = min(ceil_div(count, kernel.threads), target.max_blocks(kernel.threads))
    return Step(kernel, blocks, slots, (*fixed, count))


@dataclass(frozen=True, eq=False)
class Map(Parameterized):
    """Runs `body` for each index `i` of its vectors. It is written as an ElementwiseKernel is."""

    body: str

    @functools.cached_property
    def _mapped(self) -> int:
        """The parameter that gives the length: an output that is not raw, or else the first."""
        outputs = (at for at, p in enumerate(self.parameters) if p.is_output and not p.is_raw)
        return next(outputs, 0)

    def __call__(self, executor: Executor, *arguments: Any) -> None:
        """The inputs, then the outputs. The vectors that are not raw have one length."""
        count = arguments[self._mapped].size
        executor.bound(plan_map, self, forms_of(arguments), count)(dict(zip(self.slots, arguments)))

    def kernel(self, scalars: str = "", strided: str = "", **types: np.dtype) -> Kernel:
        """Names a call's kernel beforehand. The arguments are as for `forms`."""
        return _specialized(self, self.forms(scalars, strided, types))[0]


@functools.lru_cache(1024)
def _specialized(map: Map, forms: tuple[Form, ...]) -> tuple[Kernel, tuple[int, ...]]:
    header, members, strides = signature(map.name, map.parameters, forms)
    is_item = [m.startswith("Vector") and not p.is_raw for m, p in zip(members, map.parameters)]
    names = [p.name for p, is_one in zip(map.parameters, is_item) if is_one]
    taken = ", ".join(member + "_vector" * is_one for member, is_one in zip(members, is_item))
    items = "".join(f"auto& {name} = {name}_vector[i];\n" for name in names)
    text = f"{header}\nDEVICE void apply(i64 i, {taken}) {{\n{items}{map.body};\n}}"
    return map_kernel(map.name, text, threads=_THREADS), strides


def plan_map(map: Map, forms: tuple[Form, ...], count: int, target: Target) -> list[Step]:
    kernel, strides = _specialized(map, forms)
    return [map_step(kernel, count, map.slots, strides, target)]


def search(result: str, array: str, low: str, high: str, passed: str, index: str = "I") -> str:
    """C++ for a binary search: `result` becomes the first position whose item is not `passed`."""
    return f"""
    {index} {result} = {low};
    for ({index} untried = {high} - {result}; untried > 0;) {{
        const {index} skipped = untried >> 1;
        const bool onward = {array}[{result} + skipped] {passed};
        {result} += onward ? skipped + 1 : 0;
        untried = onward ? untried - skipped - 1 : skipped;
    }}"""
