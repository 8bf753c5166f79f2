"""Products of blocks of long vectors, each of which is a row: dot products, and combinations."""

import functools
from typing import Any

import numpy as np

from rocmini.primitives.reductions import sum_rows
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel

THREADS, GRAM_THREADS = 256, 512
TILE_COLUMNS, _IN_FLIGHT = 4, 8
_MIN_SLAB = 2**16  # entries of each vector that a combination in place moves at once


def basis_kernel(name: str, dtype: np.dtype, threads: int = THREADS, **rest: Any) -> Kernel:
    file = f"sparse/linalg/_basis/kernels/{name}.cu"
    return Kernel.of(f"basis_{name}_{dtype.name}", file, threads=threads, T=dtype, **rest)


def tile_rows(dtype: np.dtype) -> int:
    """The number of vectors whose sums one thread holds."""
    return 4 if dtype.kind == "c" else 8


@functools.cache
def plan_gram(dtype: np.dtype, wave: int, name: str = "gram") -> Kernel:
    tile = {"ROWS": tile_rows(dtype), "COLUMNS": TILE_COLUMNS}
    return basis_kernel(name, dtype, GRAM_THREADS, WAVE=wave, Wide=wide_dtype(dtype), **tile)


def _group(dtype: np.dtype, results: int) -> int:
    """The number of linear combinations that one thread computes."""
    return 1 if results == 1 else 4 * tile_rows(dtype)


@functools.cache
def plan_combine(dtype: np.dtype, rows: int) -> Kernel:
    lds_bytes = _IN_FLIGHT * rows * dtype.itemsize
    return basis_kernel("combine", dtype, lds_bytes=lds_bytes, ROWS=rows, IN_FLIGHT=_IN_FLIGHT)


def gram_parts(n: int, tiles: int, target: Target) -> int:
    """The number of waves that share each tile of dot products."""
    waves = GRAM_THREADS // target.wave * target.compute_units
    return max(1, min(n // (8 * target.wave), waves // tiles))


def _pitch(rows: Array) -> int:
    return rows.strides[0] // rows.itemsize


def dot_rows(backend: Backend, left: Array, *rights: Array) -> np.ndarray:
    """`left.conj() @ right.T` for each right block, in double precision. It synchronizes."""
    wide, (count, n), width = wide_dtype(left.dtype), left.shape, len(rights[0])
    if not isinstance(backend, Executor):
        with np.errstate(all="ignore"):
            return np.array([left.conj().astype(wide, copy=False) @ right.T for right in rights])
    target, size = backend.target, count * width
    tiles = ceil_div(count, tile_rows(left.dtype)) * ceil_div(width, TILE_COLUMNS)
    parts, kernel = gram_parts(n, tiles, target), plan_gram(left.dtype, target.wave, "cross")
    partials = backend.empty((parts, len(rights) * size), wide)
    blocks = ceil_div(tiles * parts, GRAM_THREADS // target.wave)
    for at, right in enumerate(rights):
        operands = left, _pitch(left), count, right, _pitch(right), width, n, parts
        backend.launch(kernel, blocks, *operands, partials[0, at * size :], partials.shape[1])
    return backend.download(sum_rows(backend, partials)).reshape(-1, count, width)


def combine_rows(
    backend: Backend, vectors: Array, coefs: np.ndarray, out: Array, in_place: bool = False
) -> None:
    """`out = coefs.T @ vectors`, for the first of the vectors. `in_place` allows an overlap."""
    (results, n), coefs = out.shape, np.ascontiguousarray(coefs, out.dtype)
    if not isinstance(backend, Executor):
        with np.errstate(all="ignore"):
            out[...] = coefs.T @ vectors[: len(coefs), :n]
        return
    group, on_device = _group(out.dtype, results), backend.upload_small(coefs)

    def launch(source: Array, target: Array) -> None:
        blocks = ceil_div(length := target.shape[1], THREADS) * ceil_div(results, group)
        arguments = source, _pitch(vectors), len(coefs), length, on_device, target, _pitch(target)
        backend.launch(plan_combine(out.dtype, group), blocks, *arguments, results)

    if results <= group or not in_place:
        return launch(vectors, out)
    slab = ceil_div(4 * n, results * _MIN_SLAB) * _MIN_SLAB  # so the scratch is a few vectors
    for start in range(0, n, slab):
        launch(
            vectors[0, start:], part := backend.empty((results, min(slab, n - start)), out.dtype)
        )
        out[:, start : start + slab] = part
