"""Diagonal and random matrices.

Each builder takes `device`, and otherwise follows its operands. Where SciPy would return DIA, BSR,
LIL or DOK, the result is CSR.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from rocmini.runtime.dispatch import default_place, device_of, locate
from rocmini.runtime.executor import Array, Place
from rocmini.runtime.integers import as_integer

from ._matrix import lacking
from ._matrix.assembly import as_2d, checked_shape, moved, stored_dtype, values_in
from ._matrix.matrix import class_for, from_coo
from ._matrix.operands import common_place, is_scalar
from ._primitives.arguments import INT64, index_dtype
from ._storage.entries import Coo

_MOST_SHUFFLED = 2**26  # NumPy's RandomState picks positions by shuffling all of them
_FLOATING: Any = object()  # SciPy's default for `diags`; None keeps the diagonals' own type


def finished(matrix: Any, format: str | None, default: str) -> Any:
    return matrix.asformat("csr" if format in lacking.FORMATS else format or default)


def eye_array(
    m: int,
    n: int | None = None,
    *,
    k: int = 0,
    dtype: Any = float,
    format: str | None = None,
    device: str | None = None,
) -> Any:
    """Ones on diagonal k."""
    return _eye(m, n, k, dtype, format, default_place(device), False)


def eye(
    m: int,
    n: int | None = None,
    k: int = 0,
    dtype: Any = float,
    format: str | None = None,
    *,
    device: str | None = None,
) -> Any:
    """`eye_array` as a `*_matrix`."""
    return _eye(m, n, k, dtype, format, default_place(device), True)


def identity(
    n: int, dtype: Any = "d", format: str | None = None, *, device: str | None = None
) -> Any:
    """A square `eye`."""
    return eye(n, dtype=dtype, format=format, device=device)


def _eye(m: Any, n: Any, k: Any, dtype: Any, format: Any, place: Place, is_matrix: bool) -> Any:
    shape = as_2d(checked_shape((int(m), int(m if n is None else n))))
    k, dtype = as_integer("k", k), stored_dtype("dtype", dtype)
    length = _diagonal_length(shape, k)
    steps = place.xp.arange(length, dtype=index_dtype(max(shape)))
    ones = Coo(
        place, place.xp.ones(length, dtype), steps + max(-k, 0), steps + max(k, 0), shape, True
    )
    return finished(from_coo(ones, is_matrix), format, "csr")


def _diagonal_length(shape: tuple[int, int], offset: int) -> int:
    if (length := min(shape[0] + min(offset, 0), shape[1] - max(offset, 0))) < 0:
        raise ValueError(f"offset {offset} is out of bounds for shape {shape}")
    return length


def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: Any = None,
    format: str | None = None,
    dtype: Any = _FLOATING,
    device: str | None = None,
) -> Any:
    """A matrix with these diagonals. With `shape`, a scalar fills its whole diagonal.

    As in SciPy, integers become float64 unless `dtype` is given; None keeps their type.
    """
    return _diags(diagonals, offsets, shape, format, dtype, device, False)


def diags(
    diagonals: Any,
    offsets: Any = 0,
    shape: Any = None,
    format: str | None = None,
    dtype: Any = _FLOATING,
    *,
    device: str | None = None,
) -> Any:
    """`diags_array` as a `*_matrix`."""
    return _diags(diagonals, offsets, shape, format, dtype, device, True)


def _diags(
    diagonals: Any, offsets: Any, shape: Any, format: Any, dtype: Any, device: Any, is_matrix: bool
) -> Any:
    if is_scalar(offsets) and (len(diagonals) == 0 or is_scalar(diagonals[0])):
        diagonals = [diagonals]
    elif is_scalar(offsets):
        raise ValueError("offsets is one number, so diagonals must be one vector")
    named = {f"diagonals[{i}]": diagonal for i, diagonal in enumerate(diagonals)}
    place, offsets = common_place(device, named), _checked_offsets(offsets, len(named))
    if not named:
        raise ValueError("diagonals must hold at least one diagonal")
    with place.scope():
        vectors = [moved(place, name, diagonal) for name, diagonal in named.items()]
        vectors = [place.xp.atleast_1d(vector) for vector in vectors]
        size = len(vectors[0]) + abs(offsets[0])
        shape = as_2d(checked_shape((size, size) if shape is None else shape))
        dtypes = [vector.dtype for vector in vectors]
        if dtype is _FLOATING:
            dtypes = [kind if kind.kind in "fc" else np.dtype(float) for kind in dtypes]
        dtype = np.result_type(*dtypes) if dtype is None or dtype is _FLOATING else dtype

        runs = {}
        for name, vector, offset in zip(named, vectors, offsets):
            length = _diagonal_length(shape, offset)
            if vector.ndim > 1 or (len(vector) < length and len(vector) != 1):
                raise ValueError(
                    f"{name} has shape {vector.shape}, but diagonal {offset} of shape {shape} "
                    f"has length {length}"
                )
            runs[offset] = place.xp.broadcast_to(vector[:length], (length,))
        triplets = _banded(place, runs, shape, stored_dtype("dtype", dtype))
        return finished(from_coo(triplets, is_matrix), format, "csr")


def spdiags(
    data: Any,
    diags: Any,
    m: Any = None,
    n: int | None = None,
    format: str | None = None,
    *,
    device: str | None = None,
) -> Any:
    """A `*_matrix` with `data[i, j]` in column j of diagonal `diags[i]`."""
    is_list = isinstance(data, list | tuple) and len(data) > 0 and not is_scalar(data[0])
    named = {f"data[{i}]": row for i, row in enumerate(data)} if is_list else {"data": data}
    place = common_place(device, named)
    with place.scope():
        rows = [moved(place, name, row) for name, row in named.items()]
        table = place.xp.atleast_2d(place.xp.stack(rows) if is_list else rows[0])
        if table.ndim != 2:
            raise ValueError(f"data must be 2-D; got shape {table.shape}")
        shape = (m, n) if n is not None else (table.shape[1],) * 2 if m is None else m
        shape, runs = as_2d(checked_shape(shape)), {}
        for row, offset in zip(table, _checked_offsets(diags, len(table))):
            runs[offset] = row[max(offset, 0) : max(0, min(shape[0] + offset, shape[1]))]
        triplets = _banded(place, runs, shape, stored_dtype("data", table.dtype))
        return finished(from_coo(triplets, True), format, "csr")


def _checked_offsets(offsets: Any, count: int) -> list[int]:
    listed = [int(offset) for offset in locate("offsets", offsets)[1].ravel().tolist()]
    if len(listed) != count:
        raise ValueError(f"there are {count} diagonals but {len(listed)} offsets")
    if len(set(listed)) != count:
        raise ValueError(f"offsets must be distinct; got {listed}")
    return listed


def _banded(place: Place, runs: dict[int, Array], shape: tuple[int, int], dtype: np.dtype) -> Coo:
    """The nonzero values of diagonals, each given from its start."""
    xp, index = place.xp, index_dtype(max(shape))
    offsets = sorted(offset for offset, run in runs.items() if run.size)
    first = max(-max(offsets, default=0), 0)
    end = max((max(-offset, 0) + runs[offset].size for offset in offsets), default=first)
    if (end - first) * len(offsets) > 4 * sum(run.size for run in runs.values()):
        # The diagonals lie in different rows, so a table by rows would be mostly empty.
        bands = [_banded(place, {offset: runs[offset]}, shape, dtype)[1:4] for offset in offsets]
        data, row, col = map(xp.concatenate, zip(*bands))
        return Coo(place, data, row, col, shape)
    table = xp.zeros((end - first, len(offsets)), dtype)
    for slot, offset in enumerate(offsets):
        start = max(-offset, 0) - first
        table[start : start + runs[offset].size, slot] = runs[offset].astype(dtype, copy=False)
    row, slot = xp.nonzero(table)
    data, row = table[row, slot], row + first
    col = row + place.upload(np.array(offsets, INT64)).take(slot)
    return Coo(place, data, row.astype(index), col.astype(index), shape, True)


def random_array(
    shape: Any,
    *,
    density: float = 0.01,
    format: str | None = "coo",
    dtype: Any = None,
    rng: Any = None,
    data_sampler: Callable[..., Any] | None = None,
    random_state: Any = None,
    device: str | None = None,
) -> Any:
    """SciPy's random matrix for the same seed: it is drawn on the host, and then moved.

    Past 2**26 positions only `rng` gives SciPy's matrix, since the legacy generator would need
    memory for them all. `data_sampler(size=n)` may return GPU arrays.
    """
    sampler = data_sampler and (lambda size: data_sampler(size=size))
    shape, place = checked_shape(shape, allow_vector=True), default_place(device)
    return _random(shape, density, format, dtype, rng, random_state, sampler, place, False)


def random(
    m: int,
    n: int | None,
    density: float = 0.01,
    format: str | None = "coo",
    dtype: Any = None,
    random_state: Any = None,
    data_rvs: Callable[[int], Any] | None = None,
    *,
    rng: Any = None,
    device: str | None = None,
) -> Any:
    """`random_array` as a `*_matrix`. As in SciPy, a seed given by position is `random_state`."""
    shape, place = checked_shape((int(m), int(m if n is None else n))), default_place(device)
    return _random(shape, density, format, dtype, rng, random_state, data_rvs, place, True)


def rand(
    m: int,
    n: int,
    density: float = 0.01,
    format: str | None = "coo",
    dtype: Any = None,
    random_state: Any = None,
    *,
    rng: Any = None,
    device: str | None = None,
) -> Any:
    """`random` with uniform values."""
    return random(m, n, density, format, dtype, random_state, rng=rng, device=device)


def _random(
    shape: tuple[int, ...],
    density: float,
    format: str | None,
    dtype: Any,
    rng: Any,
    random_state: Any,
    sampler: Any,
    place: Place,
    is_matrix: bool,
) -> Any:
    dtype = stored_dtype("dtype", dtype)
    is_legacy = rng is None and not isinstance(random_state, np.random.Generator)
    if is_legacy and math.prod(shape) > _MOST_SHUFFLED:
        seed = scipy.sparse.random_array((4,), density=1, dtype="u4", random_state=random_state)
        rng, random_state = np.random.default_rng(seed.data), None
    seeds = {"rng": rng, "random_state": random_state}
    drawn = scipy.sparse.random_array(
        shape,
        density=density,
        dtype=dtype,
        data_sampler=sampler and (lambda size: np.zeros(size)),  # its values may be on the GPU
        **{name: seed for name, seed in seeds.items() if seed is not None},
    )
    matrix = class_for("coo", is_matrix)(drawn, device=device_of(place))
    if sampler:
        matrix.data = values_in(place, sampler(drawn.nnz), dtype)
        matrix._checked()
    return finished(matrix, format, "coo")
