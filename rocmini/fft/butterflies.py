"""Generates straight-line DFTs of small lengths, as `butterfly<R>(v)` on registers."""

import functools
import math

import numpy as np

from ..twiddle.tables import roots


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def let(self, expression: str) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"const Z {name} = {expression};")
        return name

    def times_root(self, x: str, exponent: int, n: int) -> str:
        eighths, rest = divmod(8 * (exponent % n), n)
        if rest:
            w = complex(roots(np.array(exponent), n, np.complex128))
            return self.let(f"{x} * Z({w.real!r}, {w.imag!r})")
        if eighths % 2:
            x = self.let(f"Z({x}.re + {x}.im, {x}.im - {x}.re) * Real({math.sqrt(0.5)!r})")
        for _ in range(eighths // 2):
            x = self.let(f"Z({x}.im, -{x}.re)")
        return x

    def dft(self, x: list[str]) -> list[str]:
        n = len(x)
        if n == 1:
            return x
        if n == 2:
            return [self.let(f"{x[0]} + {x[1]}"), self.let(f"{x[0]} - {x[1]}")]
        factor = 4 if n % 4 == 0 and n > 4 else 2
        return self._cooley_tukey(x, factor, n // factor)

    def _cooley_tukey(self, x: list[str], a: int, b: int) -> list[str]:
        columns = [self.dft(x[j::b]) for j in range(b)]
        result = [""] * (a * b)
        for k in range(a):
            result[k::a] = self.dft([self.times_root(columns[j][k], j * k, a * b) for j in range(b)])
        return result


@functools.cache
def _butterfly(radix: int) -> str:
    writer = _Writer()
    outputs = writer.dft([writer.let(f"v[{j}]") for j in range(radix)])
    body = [*writer.lines, *(f"v[{k}] = {name};" for k, name in enumerate(outputs))]
    return "\n".join([f"template <> DEVICE void butterfly<{radix}>(Z* v) {{", *body, "}"])


def butterflies(radices: tuple[int, ...]) -> str:
    header = "using Z = Complex<Real>;\ntemplate <int R> DEVICE void butterfly(Z* v);"
    return "\n".join([header, *map(_butterfly, sorted(set(radices)))])
