"""The longest row of a CSR matrix, and the validation of its index arrays in one pass."""

import functools
from typing import Any, NamedTuple

import numpy as np

from rocmini.primitives.cupy_kernels import ReductionKernel
from rocmini.primitives.reductions import first_true
from rocmini.runtime.arrays import item_strides
from rocmini.runtime.declarations import I64, U8, U64, Repeated, Struct
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel

_PARTIAL_RESULTS = 16384  # enough blocks for the first pass, little work for the second
_THREADS = 256

# A decrease counts as the maximum length, so an invalid indptr shows in the result.
_LENGTH = "(stop < start ? ~0ull : (unsigned long long)stop - (unsigned long long)start)"
MANY_BLOCKS = ReductionKernel(
    "ell_width_blocks",
    "I start, I stop",
    "int64 longest",
    _LENGTH,
    "max(a, b)",
    "longest = a",
    "unsigned long long",
    "0",
)
ONE_BLOCK = ReductionKernel(
    "ell_width_final",
    "int64 longest, I start, I stop",
    "W width",
    f"max((unsigned long long)longest, {_LENGTH})",
    "max(a, b)",
    "width = (W)a >= 0 && (unsigned long long)(W)a == a ? (W)a : (W)-1",
    "unsigned long long",
    "0",
)


def check_not_empty(indptr: Array) -> None:
    if indptr.size == 0:
        raise ValueError("indptr must have one item more than there are rows; it is empty")


def checked_width(backend: Backend, width: int, indptr: Array) -> int:
    if width < 0:
        row = first_true(backend, indptr[1:] < indptr[:-1]) or 0
        raise ValueError(
            f"indptr must not decrease, but goes from {int(indptr[row])} to "
            f"{int(indptr[row + 1])} at row {row}"
        )
    return width


def _lengths_on_host(indptr: np.ndarray) -> np.ndarray:
    lengths = np.diff(indptr.astype(I64))
    return np.where(indptr[1:] < indptr[:-1], -1, lengths).view(np.uint64)


def find_longest(backend: Backend, indptr: Array, out: Array) -> None:
    """Writes the length to a 0-d array, or -1 if `indptr` decreases or `out` is too narrow."""
    rows = indptr.size - 1
    if rows == 0 or not isinstance(backend, Executor):
        longest = int(_lengths_on_host(indptr).max()) if rows else 0
        out.fill(longest if longest <= np.iinfo(out.dtype).max else -1)
        return
    # A row counted twice does no harm, so the second pass simply takes the last `width` rows too.
    width = min(rows, _PARTIAL_RESULTS)
    covered = rows - rows % width
    longest = backend.empty(width, I64)
    starts, stops = indptr[:covered].reshape(-1, width), indptr[1 : covered + 1].reshape(-1, width)
    MANY_BLOCKS(backend, starts, stops, longest)
    ONE_BLOCK(backend, longest, indptr[-width - 1 : -1], indptr[-width:], out)


class RowStats(NamedTuple):
    entries: int
    longest: int


class ColumnStats(NamedTuple):
    largest: int  # a negative one counts as huge
    are_sorted: bool
    are_canonical: bool


_FINDINGS = Struct.of("Findings", longest=U64, largest=U64, descents=I64, ties=I64)


@functools.cache
def plan_row_survey(index: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        "survey_rows",
        "sparse/_common/kernels/survey_rows.cu",
        threads=_THREADS,
        lds=Struct.of("WaveFindings", of=Repeated(_FINDINGS, _THREADS // wave)),
        WAVE=wave,
        Index=index,
    )


def _findings(executor: Executor, indptr: Array, indices: Array | None) -> list[list[int]]:
    """The ends of `indptr`, and the `Findings`. One launch is quicker than `ell_width`."""
    size, target = 0 if indices is None else indices.size, executor.target
    blocks = min(ceil_div(max(indptr.size, size), 8 * _THREADS), 8 * target.compute_units)
    report = executor.empty((1 + blocks) * _FINDINGS.dtype.itemsize, U8)
    given = indptr, *item_strides(indptr), indptr.size - 1, indices if size else None, size
    executor.launch(plan_row_survey(indptr.dtype, target.wave), blocks, *given, report)
    found = executor.download(report).view(I64).reshape(-1, 4)
    if blocks == 1:
        return found.tolist()
    fields = found[1:].T.copy()
    largest = np.maximum.reduce(fields[:2].view(U64), 1).view(I64).tolist()
    return [found[0].tolist(), largest + np.add.reduce(fields[2:], 1).tolist()]


def _checked(backend: Backend, indptr: Array, available: int, base: int, found: Any) -> RowStats:
    if found is None:
        first, last = int(indptr[0]), int(indptr[-1])
        longest = int(_lengths_on_host(indptr).max(initial=0).view(I64))
    else:
        (*_, first, last), (longest, *_) = found
    if first != base:
        raise ValueError(f"indptr must start at the index base, {base}; got {first}")
    longest = checked_width(backend, longest, indptr)
    if last - base > available:
        raise ValueError(f"indptr ends at {last}, but indices has only {available} items")
    return RowStats(last - base, longest)


def checked_rows(backend: Backend, indptr: Array, available: int, base: int = 0) -> RowStats:
    """Checks all of `indptr`."""
    check_not_empty(indptr)
    found = _findings(backend, indptr, None) if isinstance(backend, Executor) else None
    return _checked(backend, indptr, available, base, found)


def survey_csr(backend: Backend, indices: Array, indptr: Array) -> tuple[RowStats, ColumnStats]:
    """Checks `indptr`, and finds the range and the order of the column indices."""
    if isinstance(backend, Executor):
        index = np.promote_types(indices.dtype, indptr.dtype)
        found = _findings(
            backend, *(backend.xp.ascontiguousarray(a, index) for a in (indptr, indices))
        )
        rows = _checked(backend, indptr, indices.size, 0, found)
        _, largest, descents, ties = found[1]
    else:
        rows = checked_rows(backend, indptr, indices.size)
        used, steps = indices[: rows.entries], np.ones(rows.entries + 1, indices.dtype)
        np.subtract(used[1:], used[:-1], out=steps[1:-1])
        steps[indptr] = 1
        largest = 2**63 if used.min(initial=0) < 0 else used.max(initial=0)
        descents, ties = steps.min() < 0, not steps.all()
    return rows, ColumnStats(int(largest) % 2**64, not descents, not (descents or ties))
