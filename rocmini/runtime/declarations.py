"""Structs and enums that Python and a kernel share, declared once.

A `Kernel` lists them, and its source gets their C++ text. Each struct comes with a check, made when
the kernel compiles, that the compiler lays it out in as many bytes as Python does.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from .integers import ceil_div

I32, I64, U8, U16, U64 = map(np.dtype, ("i4", "i8", "u1", "u2", "u8"))

_C_TYPES = {
    "bool": "bool",
    "float32": "float",
    "float64": "double",
    "complex64": "Complex<float>",
    "complex128": "Complex<double>",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{f"void{8 * size}": f"Word<{size}>" for size in (1, 2, 4, 8, 16)},
}


def word(size: int) -> np.dtype:
    """Plain data of `size` bytes, which a kernel moves and does not interpret."""
    return np.dtype(f"V{size}")


class _Words(np.ndarray):
    """The `base` of a packed struct. Unlike a plain array it can hold attributes."""


@dataclass(frozen=True)
class Pointer:
    """To items that the kernel only reads. Its value is an address."""

    to: "np.dtype | Struct"


@dataclass(frozen=True)
class Repeated:
    """An array of a fixed length."""

    item: "FieldType"
    count: int


@dataclass(frozen=True)
class Struct:
    """A kernel's argument, the item of a table, or the layout of a block's LDS."""

    name: str
    fields: "tuple[tuple[str, FieldType], ...]"
    least_alignment: int = 1

    @classmethod
    def of(cls, name: str, /, *, aligned_to: int = 1, **fields: "FieldType") -> "Struct":
        return cls(name, tuple(fields.items()), aligned_to)

    @functools.cached_property
    def alignment(self) -> int:
        return max(self.least_alignment, *(_alignment(kind) for _, kind in self.fields))

    @functools.cached_property
    def dtype(self) -> np.dtype:
        """NumPy's own `align=True` would not do: kernels align a complex number to its size."""
        names, formats, offsets, end = [], [], [], 0
        for name, kind in self.fields:
            names.append(name)
            formats.append(_dtype(kind))
            offsets.append(_rounded_up(end, _alignment(kind)))
            end = offsets[-1] + formats[-1].itemsize
        size = _rounded_up(end, self.alignment)
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})

    def pack(self, **values: Any) -> np.void:
        """As an argument. A dict fills a struct inside it, and fields that are left out are 0."""
        words = _Words(
            1, [("words", U64, (self.dtype.itemsize // 8,))], bytearray(self.dtype.itemsize)
        )
        _fill(words.view(self.dtype, np.ndarray), values)
        return words[0]  # CuPy passes a scalar ten times faster than an array

    def table(self, xp: Any, **columns: Any) -> Any:
        """For fields of one type: a 2-D array with a row for each struct."""
        (dtype,) = {kind for _, kind in self.fields}
        stacked = xp.stack([columns[name] for name, _ in self.fields], axis=1)
        return xp.ascontiguousarray(stacked, dtype)

    def column(self, table: Any, name: str) -> Any:
        """A view of one field of such a table."""
        return table[:, [field for field, _ in self.fields].index(name)]


FieldType: TypeAlias = np.dtype | Pointer | Repeated | Struct
Declaration: TypeAlias = Struct | type[IntEnum]


def _rounded_up(size: int, alignment: int) -> int:
    return ceil_div(size, alignment) * alignment


def _alignment(kind: FieldType) -> int:
    if isinstance(kind, Repeated):
        return _alignment(kind.item)
    return kind.alignment if isinstance(kind, Struct) else _dtype(kind).itemsize


def _dtype(kind: FieldType) -> np.dtype:
    if isinstance(kind, Repeated):
        return np.dtype((_dtype(kind.item), (kind.count,)))
    return kind.dtype if isinstance(kind, Struct) else U64 if isinstance(kind, Pointer) else kind


def _fill(record: np.ndarray, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, dict):
            _fill(record[name], value)
        else:
            record[name] = value


def c_type(kind: np.dtype | Struct) -> str:
    return kind.name if isinstance(kind, Struct) else _C_TYPES[kind.name]


def _member(name: str, kind: FieldType) -> str:
    if isinstance(kind, Repeated):
        return _member(f"{name}[{kind.count:d}]", kind.item)
    if isinstance(kind, Pointer):
        return f"const {c_type(kind.to)}* {name};"
    return f"{c_type(kind)} {name};"


def _with_parts(kind: FieldType | Declaration) -> Iterator[Declaration]:
    """Each struct after those that it uses."""
    if isinstance(kind, Repeated | Pointer):
        yield from _with_parts(kind.item if isinstance(kind, Repeated) else kind.to)
    elif not isinstance(kind, np.dtype):
        for _, part in kind.fields if isinstance(kind, Struct) else ():
            yield from _with_parts(part)
        yield kind


def _text(declared: Declaration) -> str:
    if not isinstance(declared, Struct):
        members = ", ".join(f"{member.name} = {member:d}" for member in declared)
        return f"enum {declared.__name__} {{ {members} }};"
    name, members = declared.name, " ".join(_member(*field) for field in declared.fields)
    return (
        f"struct alignas({declared.alignment}) {name} {{ {members} }};\n"
        f'static_assert(sizeof({name}) == {declared.dtype.itemsize}, "{name} differs in Python");'
    )


def c_declarations(declarations: Iterable[Declaration]) -> str:
    in_order = dict.fromkeys(part for whole in declarations for part in _with_parts(whole))
    return "\n".join(map(_text, in_order))
