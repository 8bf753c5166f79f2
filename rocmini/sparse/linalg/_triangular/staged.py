"""Solves with LU factors as a few dozen sparse products, by way of inverted diagonal blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rocmini.primitives.map import Map
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import Array, Executor, Program
from rocmini.runtime.integers import ceil_power_of_two

from .band_products import MAX_COLUMNS, Rows
from .bands import Bands, Numbering, inverted
from .costs import Work
from .inversion import InvertedTriangle, Paths, invert_bands
from .tree import Tree

# They copy `count` columns of a matrix to or from a group of 2**bits, whose rows are permuted.
_LAYOUT = "raw int32 rows, int64 row_step, int64 column_step, int64 bits, int64 count, bool conj"
_FIND = """
    const i64 position = i >> bits, column = i - (position << bits);
    auto& given = matrix[rows[position] * row_step + smaller(column, count - 1) * column_step];
"""
LOAD_COLUMNS = Map(
    "load_columns",
    f"raw T matrix, {_LAYOUT}",
    "S item",
    f"{_FIND} item = S(conj ? conjugate(given) : given)",
)
STORE_COLUMNS = Map(
    "store_columns",
    f"T item, {_LAYOUT}",
    "raw S matrix",
    f"{_FIND} if (column < count) given = S(conj ? conjugate(item) : item)",
)

_SLOTS = "outer", "inner", "residual"  # b comes in the first, and x leaves in it
_Product = tuple[Rows, str, str | None, str, int]  # as `Rows.step` takes them


def _products(triangle: InvertedTriangle, b: str, x: str) -> Iterator[_Product]:
    """From the slot b, which is overwritten, to the slot x."""
    for outside, block, inverse in zip(triangle.outside, triangle.blocks, triangle.inverses):
        if outside.entries:
            yield outside, x, b, b, -1
        yield inverse, b, None, x, 1
        for _ in range(triangle.refinements):
            yield block, x, b, "residual", -1
            yield inverse, "residual", x, x, 1


def expected_work(bands: Bands, entries: int, dtype: np.dtype) -> Work:
    """Before the blocks are inverted. Double precision usually takes one refinement."""
    passes = 2 if dtype == wide_dtype(dtype) else 1
    return Work(4 * passes * len(bands.thicknesses), entries + 2 * passes * bands.entries)


class StagedSolver:
    """Solves with SciPy's factors of A, or of its transpose. A call does not synchronize."""

    def __init__(
        self, executor: Executor, products: list[_Product], first: Array, last: Array
    ) -> None:
        """`first` and `last` are the rows of b and of x at each position."""
        self._executor, self._products, self._first, self._last = executor, products, first, last
        self._dtype = wide_dtype(products[0][0].arrays[0].dtype)
        self._programs: dict[int, Program] = {}
        self.work = Work(len(products), sum(rows.entries for rows, *_ in products))

    @classmethod
    def of(
        cls, executor: Executor, factors: Any, tree: Tree, bands: Bands, is_transposed: bool
    ) -> "StagedSolver | None":
        """None if a block is too ill-conditioned to invert."""
        numbering, products = Numbering.of(tree, bands), list[_Product]()
        paths = Paths.of(executor, numbering)
        for is_lower, slots in ((True, ("outer", "inner")), (False, ("inner", "outer"))):
            is_l = is_lower != is_transposed
            factor = factors.L if is_l else factors.U
            triangle = invert_bands(executor, factor, is_l, is_lower, paths, numbering.edges)
            if triangle is None:
                return None
            products += _products(triangle, *slots)
        permutations = (factors.perm_r, factors.perm_c)[:: -1 if is_transposed else 1]
        first, last = (executor.upload(inverted(numbering.positions[p])) for p in permutations)
        executor.synchronize()  # other streams may use it at once
        return cls(executor, products, first, last)

    def _program(self, columns: int) -> Program:
        if columns not in self._programs:
            steps = [p[0].step(self._executor, columns, *p[1:]) for p in self._products]
            self._programs[columns] = self._executor.bind(steps)
        return self._programs[columns]

    def __call__(self, b: Array, conjugates: bool) -> Array:
        """b is a vector or a block of columns, and is complex if the factors are."""
        executor, n = self._executor, len(b)
        if b.dtype.kind == "c" and self._dtype.kind == "f":
            parts = executor.xp.ascontiguousarray(b).reshape(n, -1).view(np.finfo(b.dtype).dtype)
            x = executor.empty(parts.shape, parts.dtype)
            self._solve(parts, x, False)
            return x.view(b.dtype).reshape(b.shape)
        x = executor.empty(b.shape[::-1], b.dtype).T
        self._solve(b if b.flags.forc else executor.copied(b), x, conjugates)
        return x

    def _solve(self, b: Array, x: Array, conjugates: bool) -> None:
        """Both are contiguous, in either order."""
        executor, n, columns = self._executor, len(b), b.size // len(b)
        for done in range(0, columns, MAX_COLUMNS):
            count = min(columns - done, MAX_COLUMNS)
            width = ceil_power_of_two(count)
            slots = {slot: executor.empty(n * width, self._dtype) for slot in _SLOTS}
            options = np.int64(width.bit_length() - 1), np.int64(count), np.bool_(conjugates)
            source, *steps = _columns_from(b, done)
            LOAD_COLUMNS(executor, source, self._first, *steps, *options, slots["outer"])
            self._program(width)(slots)
            result, *steps = _columns_from(x, done)
            STORE_COLUMNS(executor, slots["outer"], self._last, *steps, *options, result)


def _columns_from(matrix: Array, first: int) -> tuple[Array, np.int64, np.int64]:
    """A flat view that starts at a column, and the steps between rows and between columns."""
    if matrix.ndim == 1:
        return matrix, np.int64(1), np.int64(0)
    n, columns = matrix.shape
    if matrix.flags.c_contiguous:
        return matrix.reshape(-1)[first:], np.int64(columns), np.int64(1)
    return matrix.T.reshape(-1)[first * n :], np.int64(1), np.int64(n)
