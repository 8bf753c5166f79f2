"""Hooks: what a transform does to each item as it loads, at its middle, and as it stores.

A kernel asks three things of the hooks at a site, in this order: where in memory a position is,
whether an item exists there, and what becomes of its value. A new hook is a class here and a struct
of the same name in its `FILE`. The planner and the kernels know only `Hook`.

The struct is a template on its fields, its constants and the types of its arrays. Its members are
its operands, and then the number of the repeat if it asks for that.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from rocmini.primitives.formulas import Formula, Term


class Operand(NamedTuple):
    """An array that a hook reads or writes. Its stride is 0 where it is broadcast."""

    name: str  # its slot
    strides: tuple[int, ...]
    dtype: np.dtype
    start: int = 0  # in items
    is_written: bool = False

    @classmethod
    def counter(cls, strides: tuple[int, ...]) -> "Operand":
        """An operand with no array: the hook gets the offset itself."""
        return cls("", strides, np.dtype(np.int64))


@dataclass(frozen=True)
class Hook:
    """The identity. A subclass overrides what differs."""

    FILE: ClassVar[str] = "fft/_codegen/kernels/hooks.cuh"
    MOVES: ClassVar[bool] = False  # it changes positions
    DROPS: ClassVar[bool] = False  # some items read as zero, or are not stored
    KNOWS_REPEAT: ClassVar[bool] = False

    @property
    def operands(self) -> tuple[Operand, ...]:
        """Its members that are operands, in the order of their declaration."""
        return tuple(member for member in vars(self).values() if isinstance(member, Operand))

    @property
    def fields(self) -> dict[str, int]:
        """The numbers that its kernel gets at run time, so that they never recompile it."""
        return {}

    @property
    def constants(self) -> tuple[int, ...]:
        return ()

    @property
    def repeats(self) -> int:
        """If not 0, a block transforms each of its lines this many times."""
        return 0

    @property
    def lds_bytes(self) -> int:
        """The LDS that it needs for each thread."""
        return 0

    @property
    def bypasses(self) -> bool:
        """Whether the site's own load, or store, is left out."""
        return False

    def keeps_pairs(self) -> bool:
        """Whether each even item and the next stay side by side, or are both dropped."""
        return True

    def keeps_residues(self, modulus: int) -> bool:
        """Whether it maps each residue class of positions onto itself."""
        return True


@dataclass(frozen=True)
class Rotate(Hook):
    """Position i is at `(i + shift) % n + offset` in memory."""

    MOVES = True

    n: int
    shift: int
    offset: int = 0

    @property
    def fields(self) -> dict[str, int]:
        rest = self.n - self.shift
        return {"rest": rest, "ahead": self.shift + self.offset, "back": rest - self.offset}

    def keeps_pairs(self) -> bool:
        return False

    def keeps_residues(self, modulus: int) -> bool:
        return self.shift % modulus == self.offset == 0

    def apply_to_input(self, x: np.ndarray, axis: int) -> np.ndarray:
        """Its effect on a load, computed on the host. Items outside x are zero."""
        before, after = -self.offset, self.offset + self.n - x.shape[axis]
        window = x[(slice(None),) * axis + (slice(max(0, self.offset), self.offset + self.n),)]
        widths = [(max(0, before), max(0, after)) if a == axis else (0, 0) for a in range(x.ndim)]
        return np.roll(np.pad(window, widths), -self.shift, axis)

    def apply_to_output(self, x: np.ndarray, axis: int) -> np.ndarray:
        """Its effect on a store, computed on the host."""
        return np.roll(x, self.shift, axis)


@dataclass(frozen=True)
class Within(Hook):
    """Only the first `extent` items are in memory: padding on a load, cropping on a store."""

    DROPS = True

    extent: int

    @property
    def fields(self) -> dict[str, int]:
        return {"extent": self.extent}

    def keeps_pairs(self) -> bool:
        return self.extent % 2 == 0

    def keeps_residues(self, modulus: int) -> bool:
        return False


@dataclass(frozen=True)
class Conjugate(Hook):
    pass


@dataclass(frozen=True)
class Apply(Hook):
    """A formula on the value, on items of arrays, and on numbers. Its struct is generated."""

    formula: Formula
    result: int | None  # the term that replaces the value. Without one, nothing is stored
    reads: tuple[Operand, ...] = ()
    scalars: tuple[tuple[str, np.dtype], ...] = ()  # their slots
    writes: tuple[tuple[int, Operand], ...] = ()  # further terms to store

    @classmethod
    def product(cls, dtype: np.dtype, factor: Operand) -> "Apply":
        """Multiplies by a factor, which is first converted to the data's precision."""
        narrowed = np.dtype(dtype.char if factor.dtype.kind == "c" else dtype.char.lower())
        inputs = Term("value", dtype), Term("operand", narrowed, (0,))
        return cls((*inputs, Term("scale", dtype, (0, 1))), 2, (factor,))

    @property
    def operands(self) -> tuple[Operand, ...]:
        return *self.reads, *(array for _, array in self.writes)

    @property
    def fields(self) -> dict[str, int]:
        return {f"start_{i}": array.start for i, array in enumerate(self.operands) if array.start}

    @property
    def bypasses(self) -> bool:
        return self.result is None or all(term.name != "value" for term in self.formula)


HookChain = tuple[Hook, ...]


def operands_of(chain: HookChain) -> list[Operand]:
    return [operand for hook in chain for operand in hook.operands]


class Hooks(NamedTuple):
    """A chain of hooks for each site. With any in the middle, the inverse transform follows."""

    load: HookChain = ()
    middle: HookChain = ()
    store: HookChain = ()
