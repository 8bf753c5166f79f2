"""Large matrices with random values, as CSR arrays built where the benchmark runs."""

import functools
import itertools

import numpy as np
import scipy.io
import scipy.sparse

from .harness import ON_GPU, distinct, random, xp

ENTRIES = 2**25 if ON_GPU else 2**16


def _csr(indices, lengths, columns, dtype):
    indptr = xp.concatenate([xp.zeros(1, "int32"), xp.cumsum(lengths).astype("int32")])
    return (random(indices.shape, dtype), indices.astype("int32"), indptr), (len(lengths), columns)


def stencil(points, dtype):
    side, rank = {5: (2896 if ON_GPU else 100, 2), 27: (128 if ON_GPU else 12, 3)}[points]
    moves = [m for m in itertools.product((-1, 0, 1), repeat=rank) if points == 27 or 0 in m]
    cells = xp.arange(side**rank, dtype="int32")[:, None]
    columns, inside = 0, True
    for axis, move in enumerate(xp.asarray(moves, "int32").T):
        coordinate = cells // side ** (rank - 1 - axis) % side + move
        columns, inside = (
            columns * side + coordinate,
            inside & (coordinate >= 0) & (coordinate < side),
        )
    return _csr(columns[inside], inside.sum(axis=1), cells.size, dtype)


@functools.cache
def _read(file):
    return scipy.sparse.csr_array(scipy.io.mmread(file, spmatrix=False))


def along_the_diagonal(file, dtype):
    block = _read(file)
    copies, columns = max(1, ENTRIES // block.nnz), block.shape[1]
    indices = (xp.asarray(block.indices) + columns * xp.arange(copies)[:, None]).ravel()
    return _csr(
        indices, xp.tile(xp.asarray(np.diff(block.indptr)), copies), copies * columns, dtype
    )


@functools.lru_cache(1)
def power_law(dtype):
    """Row lengths fall off as 1/rank from 700,000 distinct columns, which are uniformly random."""
    rows, longest = (2**21, 852_000) if ON_GPU else (2**12, 1400)
    rng = np.random.default_rng(0)
    lengths = rng.permutation(longest // np.arange(1, rows + 1) + rng.integers(0, 20, rows))
    row = xp.searchsorted(xp.asarray(np.cumsum(lengths)), xp.arange(lengths.sum()), side="right")
    keys = distinct(row * rows + xp.asarray(rng.integers(0, rows, row.size)))
    return _csr(keys % rows, xp.bincount(keys // rows, minlength=rows), rows, dtype)
