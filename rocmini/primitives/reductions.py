"""Reductions of whole arrays. Those that return Python numbers synchronize with the device.

On ROCm, CuPy's own `sum`, `max` and `any` read a whole array with a single block, and its `norm`
needs the vendor's BLAS.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.declarations import I64, U64, Struct
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.locating import locate

from .reduce import Reduce
from .segmented import segmented_reduce

_FLOAT64 = np.dtype(float)
# One kernel gives all four, since compiling another costs far more than the arithmetic.
SUMMARY = Reduce(
    "integer_summary",
    "raw N values, int64 size",
    "",
    load="return values[i]",
    map="Total{item, item, counts ? item : N(0), item ? i : size}",
    combine="Total{smaller(a.min, b.min), larger(a.max, b.max), a.sum + b.sum,"
    "smaller(a.first_nonzero, b.first_nonzero)}",
    identity="Total{values[0], values[0], 0, size}",
)
SUMMARIES = {
    wide == U64: Struct.of("Total", min=wide, max=wide, sum=wide, first_nonzero=I64)
    for wide in (I64, U64)
}
SUM_OF_SQUARES = Reduce(
    "sum_of_squares",
    "raw R reals, float64 scale",
    "",
    load="return reals[i]",
    map="counts ? (scale * item) * (scale * item) : 0",
)
SUM_OF_PRODUCTS = Reduce(
    "sum_of_products",
    "raw R a, raw R b",
    "",
    load="return double(a[i]) * b[i]",
    map="counts ? item : 0",
)
SUM_OF_DIFFERENCES = Reduce(
    "sum_of_differences",
    "raw S a, raw R b",
    "raw R differences",
    load="return a[i] - b[i]",
    map="counts ? (differences[i] = item) * item : 0",
)
SUM_OF_ROWS = Reduce(
    "sum_of_rows",
    "raw N rows, int64 width, S factor",
    "raw N sums",
    load="return rows[i * width + r]",
    map="counts ? Total(factor * item) : Total(0)",
    finish="sums[r] = total",
)
NONZEROS = Reduce(
    "count_nonzeros", "raw T values", "", load="return values[i]", map="counts && !(item == T(0))"
)
# NaN wins a comparison, unless it is skipped. A repeated term does no harm.
EXTREMUM = Reduce(
    "extremum",
    "raw N values, int64 is_largest, int64 skips_nan, int64 has_zero",
    "raw N best",
    load="return values[i]",
    map="item",
    combine="(is_largest ? a < b : b < a) | (skips_nan ? a != a : b != b) ? b : a",
    identity="values[0]",
    finish="best[0] = has_zero ? combine(N(0), total) : total",
    rounds=4,  # with more registers, not all of its blocks would be resident
)
DIFFERENCES = Reduce(
    "count_differences",
    "raw I a, raw I b, raw I c, raw I d, int64 size",
    "",
    load="const bool is_first = i < size; i -= is_first ? 0 : size;"
    "return (is_first ? a.start : c.start)[i] ^ (is_first ? b.start : d.start)[i]",
    map="item != 0",
)


def _summaries(executor: Executor, values: Array) -> Any:
    values, total = values.ravel(), SUMMARIES[values.dtype == U64]
    return SUMMARY(executor, total, 1, values.size, values, np.int64(values.size))


def min_max(backend: Backend, values: Array) -> tuple[int, int]:
    """Of integers, of which there must be one at least."""
    if not isinstance(backend, Executor):
        return int(values.min()), int(values.max())
    found = _summaries(backend, values)
    return int(found["min"].min()), int(found["max"].max())


def integer_sum(backend: Backend, values: Array) -> int:
    if isinstance(backend, Executor) and values.size:
        values = _summaries(backend, values)["sum"]
    return int(values.sum()) if values.size else 0


def count_nonzero(backend: Backend, vector: Array) -> int:
    if not isinstance(backend, Executor) or not vector.size:
        return int(np.count_nonzero(vector)) if vector.size else 0
    found: Any = NONZEROS(backend, I64, 1, vector.size, vector)
    return int(found.sum())


def extremum(backend: Backend, vector: Array, operation: Any, has_zero: bool) -> Array:
    """A 0-d array or a scalar: NumPy's minimum, maximum, fmin or fmax of the items, and perhaps 0.

    It is 0 if there are none. This does not synchronize.
    """
    if not isinstance(backend, Executor) or not vector.size or vector.dtype.kind == "c":
        best = segmented_reduce(backend, vector, None, operation)
        with_zero = getattr(backend.xp, operation.__name__)
        return (with_zero(best, vector.dtype.type(0)) if has_zero else best)[0]
    flags = operation in (np.maximum, np.fmax), operation in (np.fmin, np.fmax), has_zero
    best = backend.empty((), vector.dtype)
    EXTREMUM(backend, vector.dtype, 1, vector.size, vector, *map(np.int64, flags), best)
    return best if backend.on_gpu else best[()]


def first_true(backend: Backend, flags: Array) -> int | None:
    """Its position in C order, if there is one."""
    if not flags.size:
        return None
    if not isinstance(backend, Executor):
        return first if flags.flat[first := int(flags.argmax())] else None
    first = int(_summaries(backend, flags)["first_nonzero"].min())
    return first if first < flags.size else None


def any_true(backend: Backend, flags: Array) -> bool:
    return first_true(backend, flags) is not None


def starts_with(backend: Backend, arrays: Sequence[Array], prefixes: Sequence[Array]) -> bool:
    """Whether one or two contiguous integer arrays of one dtype start with their prefixes."""
    if not isinstance(backend, Executor):
        return all(np.array_equal(a[: len(prefix)], prefix) for a, prefix in zip(arrays, prefixes))
    given = [array.reshape(-1) for at in (0, -1) for array in (arrays[at], prefixes[at])]
    terms = sum(prefix.size for prefix in prefixes)
    found: Any = DIFFERENCES(backend, I64, 1, terms, *given, np.int64(prefixes[0].size))
    return not found.any()


def vdot(backend: Backend, a: Array, b: Array) -> complex:
    return segmented_reduce(backend, a.conj().astype(wide_dtype(a.dtype)) * b, None).item()


def real_dot(backend: Backend, a: Array, b: Array) -> float:
    """The real part of `vdot`, for contiguous vectors of one dtype that are not empty."""
    a, b = real_parts(a), real_parts(b)
    if not isinstance(backend, Executor):
        return float(a.astype(float, copy=False) @ b)
    found: Any = SUM_OF_PRODUCTS(backend, _FLOAT64, 1, a.size, a, b)
    return float(found.sum())


def real_parts(array: Array) -> Array:
    """A C-ordered array as a vector, with two items for each complex number."""
    flat = array if array.ndim == 1 else array.reshape(-1)
    return flat.view(flat.dtype.char.lower()) if flat.dtype.kind == "c" else flat


def _sum_of_squares(backend: Backend, parts: Array, scale: float) -> float:
    with np.errstate(over="ignore"):
        if not isinstance(backend, Executor):
            return float(np.square(np.float64(scale) * parts).sum())
        found: Any = SUM_OF_SQUARES(backend, _FLOAT64, 1, parts.size, parts, np.float64(scale))
        return float(found.sum())


def _is_in_range(norm: float) -> bool:
    """Whether no square that mattered can have overflowed or vanished."""
    return 1e-140 < norm < math.inf or math.isnan(norm)


def norm2(vector: Array) -> float:
    """The Euclidean norm, without overflow or underflow."""
    backend, dtype = locate("vector", vector)[0], np.promote_types(vector.dtype, np.float32)
    parts = real_parts(backend.xp.ascontiguousarray(vector, dtype))
    norm = math.sqrt(_sum_of_squares(backend, parts, 1.0))
    if _is_in_range(norm):
        return norm
    scale = 2.0**600 if norm < 1 else 2.0**-600  # no square then overflows or vanishes
    return math.sqrt(_sum_of_squares(backend, parts, scale)) / scale


def difference(backend: Backend, a: Array, b: Array) -> tuple[Array, float]:
    """`a - b` and its `norm2`, in one pass if both are contiguous vectors of one kind."""
    is_plain = a.dtype.kind == b.dtype.kind and a.flags.c_contiguous and b.flags.c_contiguous
    if not (isinstance(backend, Executor) and is_plain and b.dtype.char in "dD" and b.size):
        return (result := a - b), norm2(result)
    parts = [*map(real_parts, (a, b, result := backend.empty(b.size, b.dtype)))]
    found: Any = SUM_OF_DIFFERENCES(backend, _FLOAT64, 1, parts[0].size, *parts)
    with np.errstate(over="ignore"):
        norm = math.sqrt(found.sum())
    return result, norm if _is_in_range(norm) else norm2(result)


def sum_rows(backend: Backend, rows: Array, factor: float = 1) -> Array:
    """`(factor * rows).sum(axis=0)`, in the dtype of `rows`, which is in C order.

    `factor` must be 1 for integers and for a lone row. This does not synchronize.
    """
    if not isinstance(backend, Executor):
        return (np.float64(factor) * rows).sum(axis=0).astype(rows.dtype)
    if len(rows) == 1:
        return rows[0]
    parts = real_parts(rows)
    sums = backend.empty(width := parts.size // len(rows), parts.dtype)
    total = _FLOAT64 if parts.dtype.kind == "f" else parts.dtype
    SUM_OF_ROWS(backend, total, width, len(rows), parts, np.int64(width), total.type(factor), sums)
    return sums.view(rows.dtype).reshape(rows.shape[1:])
