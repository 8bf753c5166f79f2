"""Splits a factor into the diagonal blocks of its bands and the rest, and inverts the blocks."""

import functools
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.map import Map
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.sort import group_by_key
from rocmini.primitives.vectors import take
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel
from rocmini.sparse._storage.entries import Csr

from .band_products import Rows
from .bands import Numbering
from .tree import Links

_THREADS = 128
_MAX_REFINEMENTS = 2
_MAX_FIRST_ERROR = 0.1  # beyond it, the rounding errors of each residual would outgrow x
_MAX_ERROR = 2.0**-10  # of a probe, in rounding errors; the margin is for other right-hand sides

PATH_LENGTHS = Map(
    "path_lengths",
    "raw I parents",
    "I length",
    "I count = 0; for (I node = i; node >= 0; node = parents[node]) count++; length = count",
)
LIST_PATHS = Map(
    "list_paths",
    "raw I parents, I start",
    "raw I paths",
    "for (I node = i, at = start; node >= 0; node = parents[node]) paths[at++] = node",
)
# An entry in a diagonal block is also copied to its place on the path of its earlier index. It is
# in one if its later index is on that path, since that is an ancestor.
SPLIT_ENTRIES = Map(
    "split_entries",
    "T value, I later, I earlier, raw I positions, raw I starts, raw I paths, int64 n, bool lower",
    "I key, I column, raw T on_paths",
    """
    const I high = positions[later], low = positions[earlier];
    const I last = starts[low + 1] - 1;
    const bool is_inside = high <= paths[last];
    if (is_inside) on_paths[last + 1 - (starts[high + 1] - starts[high])] = value;
    key = (lower ? high : low) + (is_inside ? n : 0), column = lower ? low : high
    """,
)


@functools.cache
def plan_inverting(value: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"invert_paths_{value.name}",
        "sparse/linalg/_triangular/kernels/invert_paths.cu",
        threads=_THREADS,
        WAVE=wave,
        Value=value,
        Wide=wide_dtype(value),
    )


class Paths(NamedTuple):
    """For each position, itself and its ancestors within its band. They form a CSR pattern."""

    positions: Array  # of each node
    starts: Array
    paths: Array

    @classmethod
    def of(cls, executor: Executor, numbering: Numbering) -> "Paths":
        parents = executor.upload(numbering.parents)
        PATH_LENGTHS(executor, parents, lengths := executor.empty(parents.size, I32))
        starts = exclusive_scan(executor, lengths, I32)
        LIST_PATHS(executor, parents, starts[:-1], paths := executor.empty(int(starts[-1]), I32))
        return cls(executor.upload(numbering.positions), starts, paths)


class InvertedTriangle(NamedTuple):
    """Each list has an item for each band, in the order of a solve."""

    outside: list[Rows]  # the entries that refer to earlier bands
    blocks: list[Rows]
    inverses: list[Rows]
    refinements: int  # that make a product with an inverse as accurate as substitution


def invert_bands(
    executor: Executor, factor: Any, is_l: bool, is_lower: bool, paths: Paths, edges: np.ndarray
) -> InvertedTriangle | None:
    """Of SciPy's L or U, transposed if `is_lower` differs. None if it would lose accuracy."""
    n = factor.shape[0]
    indptr, indices, data, on_paths = _split(executor, factor, is_l, is_lower, paths)
    inverse = _inverse(executor, paths, on_paths).transposed(is_lower)
    matrices = (
        (data, indices, indptr[: n + 1]),
        (data, indices, indptr[n:]),
        (inverse.data, *inverse.pattern.arrays),
    )
    lengths = [np.diff(executor.download(arrays[2])) for arrays in matrices]
    block, inverse_block = (
        Rows.between(matrices[i], lengths[i], edges[[0, -1]])[0] for i in (1, 2)
    )
    # Small pivots act on U's columns as a scaling would, and a scaling does a solve no harm.
    pivots = abs(executor.download(take(executor, on_paths, paths.starts[:-1]))).astype(float)
    weights = [np.ones(n)] if is_l else [np.ones(n), pivots]
    refinements = min(_refinements_needed(executor, block, inverse_block, w) for w in weights)
    if refinements > _MAX_REFINEMENTS:
        return None
    outside, blocks, inverses = (
        Rows.between(*matrix, edges)[:: 1 if is_lower else -1] for matrix in zip(matrices, lengths)
    )
    return InvertedTriangle(outside, blocks, inverses, refinements)


def _split(
    executor: Executor, factor: Any, is_l: bool, is_lower: bool, paths: Paths
) -> list[Array]:
    """CSR arrays with n rows outside the blocks and n inside; then the blocks along the paths."""
    n, data = factor.shape[0], executor.upload(factor.data)
    keys, columns = executor.empty(data.size, I32), executor.empty(data.size, I32)
    on_paths = executor.xp.zeros(paths.paths.size, data.dtype)
    given = data, *Links.of(executor, factor, is_l), *paths, np.int64(n), np.bool_(is_lower)
    SPLIT_ENTRIES(executor, *given, keys, columns, on_paths)
    del given  # the sort needs the room
    return [*group_by_key(executor, keys, 2 * n, columns, data), on_paths]


def _inverse(executor: Executor, paths: Paths, on_paths: Array) -> Csr:
    """As an upper triangle, in double precision."""
    n, target = paths.positions.size, executor.target
    inverse = executor.empty(on_paths.size, wide_dtype(on_paths.dtype))
    is_nonzero = executor.empty(on_paths.size, bool)
    blocks = min(ceil_div(n * target.wave, _THREADS), target.max_blocks(_THREADS))
    arrays = paths.starts, paths.paths, on_paths, inverse, is_nonzero
    executor.launch(plan_inverting(on_paths.dtype, target.wave), blocks, *arrays, n)
    return Csr.of(executor, inverse, paths.paths, paths.starts, n, True).where(is_nonzero)


def _refinements_needed(
    executor: Executor, blocks: Rows, inverses: Rows, weights: np.ndarray
) -> int:
    """Each pass of a solve multiplies its error by `I - inverses @ blocks`, and so does this.

    Unlike a residual, the result is not masked by the rounding of the solution itself. The error
    is measured with these weights.
    """
    dtype, n = blocks.arrays[0].dtype, weights.size
    one_pass = executor.bind(
        [
            blocks.step(executor, 1, "error", None, "product"),
            inverses.step(executor, 1, "product", "error", "error", -1),
        ]
    )
    with np.errstate(all="ignore"):
        probe = (np.random.default_rng(0).uniform(-1, 1, n) / weights).astype(wide_dtype(dtype))
        slots = {"error": executor.upload(probe), "product": executor.empty(n, probe.dtype)}
        for refinements in range(_MAX_REFINEMENTS + 1):
            one_pass(slots)
            error = abs(executor.download(slots["error"]) * weights).max()
            if error <= _MAX_ERROR * np.finfo(dtype).eps:
                return refinements
            if not error < _MAX_FIRST_ERROR:
                break
    return _MAX_REFINEMENTS + 1
