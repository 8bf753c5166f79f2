"""What planners produce and executors run: kernels, tables and steps, as plain data."""

import functools
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

PACKAGE = Path(__file__).resolve().parent.parent

_C_TYPES = {
    "bool": "bool",
    "float32": "float",
    "float64": "double",
    "complex64": "Complex<float>",
    "complex128": "Complex<double>",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}

Constant = bool | int | np.dtype | tuple[int, ...]


def c_type(dtype: np.dtype) -> str:
    return _C_TYPES[dtype.name]


@dataclass(frozen=True)
class Kernel:
    """One specialisation of a kernel file.

    Constants are numbers and dtypes only, so no text from a caller can reach the compiler.
    `generated` is code that rocmini wrote, placed between the constants and the file.
    """

    name: str
    file: str | None
    threads: int
    lds_bytes: int = 0
    constants: tuple[tuple[str, Constant], ...] = ()
    generated: str = ""

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.name, self.threads, self.constants, self.generated))

    def __hash__(self) -> int:
        return self._hash  # looked up at every launch

    @classmethod
    def of(
        cls,
        name: str,
        file: str | None,
        *,
        threads: int,
        lds_bytes: int = 0,
        generated: str = "",
        **constants: Constant,
    ) -> "Kernel":
        return cls(name, file, threads, lds_bytes, tuple(constants.items()), generated)

    def source(self) -> str:
        """The whole translation unit, the same for HIP, CUDA and the emulator."""
        included: set[str] = set()
        constants = (("THREADS", self.threads), ("LDS_BYTES", self.lds_bytes), *self.constants)
        return "\n".join(
            [
                _with_includes("runtime/kernels/prelude.cuh", included),
                '#line 1 "generated"',
                f"#define KERNEL_NAME {self.name}",
                *(_declaration(name, value) for name, value in constants),
                self.generated,
                _with_includes(self.file, included) if self.file else "",
            ]
        )


def _declaration(name: str, value: Constant) -> str:
    if isinstance(value, np.dtype):
        return f"using {name} = {c_type(value)};"
    if isinstance(value, bool):
        return f"constexpr bool {name} = {str(value).lower()};"
    if isinstance(value, tuple):
        # A function, because CUDA cannot index a constexpr array inside an unrolled loop.
        cases = "".join(f"i == {i} ? {item:d} : " for i, item in enumerate(value))
        return f"CONSTEXPR int {name}(int i) {{ return {cases}0; }}"
    return f"constexpr int {name} = {value:d};"


@functools.cache
def read_source(file: str) -> str:
    return (PACKAGE / file).read_text("utf-8")


def _with_includes(file: str, included: set[str]) -> str:
    """Paste each header in once, so that the disk caches see every line that is compiled."""
    if file in included:
        return ""
    included.add(file)
    lines = [f'#line 1 "{file}"']
    for number, line in enumerate(read_source(file).splitlines(), 1):
        if header := re.fullmatch(r'#include "(.+)"', line):
            lines += [_with_includes(header[1], included), f'#line {number + 1} "{file}"']
        else:
            lines.append(line)
    return "\n".join(lines)


@dataclass(frozen=True)
class Table:
    """A read-only array, named by the call that computes it. Executors upload and share it."""

    build: Callable[..., Any]
    arguments: tuple[Hashable, ...]
    on_device: bool = False  # `build` takes the executor first, and returns an array of its kind


@dataclass(frozen=True, eq=False)
class Step:
    """One launch. The kernel takes the `slots`, which each call fills by name, then `fixed`."""

    kernel: Kernel
    blocks: int
    slots: tuple[str, ...]
    fixed: tuple[Any, ...]
    summary: str = ""

    def __str__(self) -> str:
        return (
            f"{self.summary}: {self.kernel.name}, {self.blocks} blocks of "
            f"{self.kernel.threads} threads, {self.kernel.lds_bytes} B of LDS"
        )
