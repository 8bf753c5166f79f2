"""The public calls that the tuner times, by the kind of work that a parameter affects."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rocmini import fft, signal, sparse, transpose
from rocmini.runtime.executor import Array, Backend

Call = Callable[[], Array]


class Job(NamedTuple):
    name: str
    work: str  # as in `tuning.WORK`
    prepare: Callable[[], Call]  # builds whatever depends on the tuning


# (work, transform, dtype, the length of each transformed axis, whether the batch comes last)
_TRANSFORMS = [
    ("rows", "fftn", "F", (24,), False),
    ("rows", "fftn", "F", (512,), False),
    ("rows", "fftn", "F", (2400,), False),
    ("rows", "fftn", "F", (8192,), False),
    ("rows", "fftn", "F", (12_800,), False),
    ("rows", "fftn", "F", (1531,), False),
    ("rows", "fftn", "D", (2048,), False),
    ("rows", "rfftn", "f", (2048,), False),
    ("columns", "fftn", "F", (384,), True),
    ("columns", "fftn", "F", (2048,), True),
    ("columns", "fftn", "F", (2**19,), False),
    ("columns", "fftn", "F", (2**22,), False),
    ("columns", "fftn", "D", (720, 1024), False),
    ("fused", "filter", "F", (2048,), False),
    ("fused", "filter", "F", (2048, 512), False),
    ("fused", "filter", "f", (4096, 1024), False),
]
# (work, method, the shapes of the taps). Those for "auto" lie between the choices of its bounds.
_CONVOLUTIONS = [
    ("filters", "direct", [(100,), (5, 5), (3, 3, 3)]),
    ("convolutions", "auto", [(34,), (68,), (136,), (10, 10), (14, 14), (20, 20)]),
]


def _transform(noise: Array, name: str, dtype: str, lengths: tuple[int, ...], last: bool) -> Call:
    items, points = _noise_as(noise, dtype), math.prod(lengths)
    shape = (*lengths, -1) if last else (-1, *lengths)
    x = items[: items.size // points * points].reshape(shape)
    axes = tuple(range(1 - last, x.ndim - last))
    if name != "filter":
        return lambda: getattr(fft, name)(x, axes=axes)
    bins = lengths if dtype == "F" else (*lengths[:-1], lengths[-1] // 2 + 1)
    h = _noise_as(noise, "F")[: math.prod(bins)].reshape(bins)
    return lambda: fft.spectral_filter(x, h, axes)


def _noise_as(noise: Array, dtype: str) -> Array:
    """Random items of this type, in as many bytes as `noise`."""
    if dtype in "dD":
        return noise[: noise.size // 2].astype(float).view(dtype)
    return noise.view(dtype)


def _transpose(noise: Array, dtype: str, aspect: int) -> Call:
    items = _noise_as(noise, dtype)
    rows = max(4, math.isqrt(items.size // aspect) // 4 * 4)
    x = items[: rows * rows * aspect].reshape(rows, -1)
    return lambda: transpose(x)


def _convolution(noise: Array, taps: tuple[int, ...], method: str) -> Call:
    side = int(noise.size ** (1 / len(taps)))
    x = noise[: side ** len(taps)].reshape([side] * len(taps))
    h = noise[: math.prod(taps)].reshape(taps)
    return lambda: signal.convolve(x, h, "same", method)


def _matrix(backend: Backend, noise: Array, dtype: str, per_row: int, reach: int) -> Any:
    """Symmetric in its pattern, with `per_row` periodic diagonals that are `reach` apart."""
    rows, xp = noise.size // 2 // per_row, backend.xp
    steps = (xp.arange(per_row, dtype=np.int32) - per_row // 2) * reach
    indices = ((xp.arange(rows, dtype=np.int32)[:, None] + steps) % rows).ravel()
    indptr = xp.arange(0, indices.size + 1, per_row, dtype=np.int32)
    return sparse.csr_array((noise[: indices.size].astype(dtype), indices, indptr), (rows, rows))


def _product(matrix: Callable[[], Any], noise: Array, *width: int, as_ell: bool = False) -> Call:
    A = matrix().toell() if as_ell else matrix()
    shape = (A.shape[1], *width)
    x = noise[: math.prod(shape)].astype(A.dtype).reshape(shape)
    return lambda: A @ x


def _to_csc(matrix: Callable[[], Any]) -> Call:
    A = matrix()
    return lambda: A.tocsc().data


def _cg(matrix: Callable[[], Any], noise: Array) -> Call:
    A = matrix()
    A.data[:] = -1
    A.data[2::5] = 4.5  # the diagonal
    b = noise[: A.shape[0]].astype(float)
    return lambda: sparse.linalg.cg(A, b, rtol=0, maxiter=12)[0]


def all_jobs(backend: Backend, size: int) -> list[Job]:
    """The jobs, on arrays of about `size` bytes. Transforms that need more are left out."""
    on = functools.partial
    noise = backend.upload(np.random.default_rng(0).random(size // 16 * 4, np.float32) - 0.5)
    jobs = [
        Job(
            f"{name} {lengths} {np.dtype(dtype)}",
            work,
            on(_transform, noise, name, dtype, lengths, last),
        )
        for work, name, dtype, lengths, last in _TRANSFORMS
        if math.prod(lengths) * np.dtype(dtype.upper()).itemsize <= size
    ]
    jobs += [
        Job(f"transpose {np.dtype(dtype)}", "transposes", on(_transpose, noise, dtype, aspect))
        for dtype, aspect in (("B", 1), ("f", 3), ("F", 1), ("D", 2))
    ]
    jobs += [
        Job(f"convolve {taps}, {method}", work, on(_convolution, noise, taps, method))
        for work, method, shapes in _CONVOLUTIONS
        for taps in shapes
    ]
    short, long = (on(_matrix, backend, noise, "d", *rows) for rows in ((5, 37), (41, 3)))
    return [
        *jobs,
        Job("A @ x, short rows", "vectors", on(_product, short, noise)),
        Job("A @ x, long rows", "vectors", on(_product, long, noise)),
        Job(
            "A @ x, float32",
            "vectors",
            on(_product, on(_matrix, backend, noise, "f", 13, 211), noise),
        ),
        Job("ELL @ x", "vectors", on(_product, short, noise, as_ell=True)),
        Job("A @ X, 4 columns", "blocks", on(_product, short, noise, 4)),
        Job("A @ X, 24 columns", "blocks", on(_product, long, noise, 24)),
        Job("tocsc, short rows", "sorts", on(_to_csc, short)),
        Job("tocsc, long rows", "sorts", on(_to_csc, long)),
        Job("cg", "solvers", on(_cg, short, noise)),
    ]
