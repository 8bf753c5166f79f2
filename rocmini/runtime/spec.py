"""What planners produce and executors run: kernels, tables and steps, as plain data."""

import functools
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .declarations import Declaration, Struct, c_declarations, c_type

PACKAGE = Path(__file__).resolve().parent.parent

Constant = bool | int | np.dtype | tuple[int, ...]


@dataclass(frozen=True)
class Kernel:
    """One specialisation of a kernel file.

    Constants are numbers and dtypes only, so no text from a caller can reach the compiler.
    They are followed by the `declarations`, by `generated`, which is code that rocmini wrote, and
    by the file.
    """

    name: str
    file: str | None
    threads: int
    lds_bytes: int = 0
    constants: tuple[tuple[str, Constant], ...] = ()
    generated: str = ""
    declarations: tuple[Declaration, ...] = ()
    unloads: bool = False  # its family has no bound on its size, so it must not stay loaded
    is_raw: bool = False  # CuPy compiles it as a RawKernel, and keeps it loaded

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
        declares: tuple[Declaration, ...] = (),
        lds: Struct | None = None,
        unloads: bool = False,
        is_raw: bool = False,
        **constants: Constant,
    ) -> "Kernel":
        """`lds` declares the layout of the block's LDS, and asks for that much."""
        if lds is not None:
            declares, lds_bytes = (*declares, lds), lds.dtype.itemsize
        fixed = tuple(constants.items())
        return cls(name, file, threads, lds_bytes, fixed, generated, declares, unloads, is_raw)

    def source(self) -> str:
        """The whole translation unit, the same for HIP, CUDA and the emulator."""
        included: set[str] = set()
        return "\n".join(
            [
                _constant("THREADS", self.threads),
                _constant("LDS_BYTES", self.lds_bytes),
                _included("runtime/kernels/prelude.cuh", included),
                '#line 1 "declarations"',
                f"#define KERNEL_NAME {self.name}",
                *(_constant(name, value) for name, value in self.constants),
                c_declarations(self.declarations),
                _with_includes("generated", self.generated, included),
                _included(self.file, included) if self.file else "",
            ]
        )


def _constant(name: str, value: Constant) -> str:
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


def _with_includes(name: str, text: str, included: set[str]) -> str:
    """Paste each header in once, so that the disk caches see every line that is compiled."""

    def paste(header: re.Match[str]) -> str:
        following = text.count("\n", 0, header.start()) + 2
        return f'{_included(header[1], included)}\n#line {following} "{name}"'

    return (f'#line 1 "{name}"\n' + re.sub(r'#include "(.+)"', paste, text)).removesuffix("\n")


def _included(file: str, included: set[str]) -> str:
    if file in included:
        return ""
    included.add(file)
    return _with_includes(file, read_source(file), included)


@dataclass(frozen=True)
class Table:
    """A read-only array, named by the call that computes it. Executors upload and share it."""

    build: Callable[..., Any]
    arguments: tuple[Hashable, ...]
    on_device: bool = False  # `build` takes the executor first, and returns an array of its kind
    kernels: tuple[Kernel, ...] = field(default=(), compare=False)  # which `build` then launches


class Scratch(NamedTuple):
    """An array that each call allocates, and leaves in a slot."""

    slot: str
    shape: int | tuple[int, ...]
    dtype: np.dtype
    is_zeroed: bool = False


class Step(NamedTuple):
    """One launch. The kernel takes the `slots`, which each call fills by name, then `fixed`."""

    kernel: Kernel
    blocks: int
    slots: tuple[str | None, ...]  # None is a null pointer
    fixed: tuple[Any, ...]
    scratch: tuple[Scratch, ...] = ()  # allocated just before the launch
    summary: str = ""
    resident: int = 0  # the blocks that should share a compute unit

    def __str__(self) -> str:
        return (
            f"{self.summary}: {self.kernel.name}, {self.blocks} blocks of "
            f"{self.kernel.threads} threads, {self.kernel.lds_bytes} B of LDS, "
            f"{self.resident} block{'s' * (self.resident != 1)} a unit"
        )


def kernels_in(work: Iterable[Kernel | Step]) -> list[Kernel]:
    """Each once, in the order of their first use. Those that build tables come first."""
    kernels: list[Kernel] = []
    for item in work:
        if isinstance(item, Kernel):
            kernels.append(item)
        elif item.blocks:
            kernels += (k for x in item.fixed if type(x) is Table for k in x.kernels)
            kernels.append(item.kernel)
    return list(dict.fromkeys(kernels))
