"""A sparse matrix in blocks of rows, which stay with the workers between products."""

import itertools
import operator
from typing import Any, NamedTuple

import dask
import dask.array
import dask.base
import dask.sizeof
import numpy as np
import scipy.sparse

from ..runtime.integers import as_integer
from ..sparse import csr_array
from ..sparse.snapshot import Snapshot
from .transforms import with_known_chunks

dask.sizeof.sizeof.register(Snapshot)(operator.attrgetter("nbytes"))


class _Block(NamedTuple):
    matrix: Any  # a future, or with a local scheduler the matrix itself
    worker: str | None
    rows: int
    columns: slice  # from the first to the last that hold an entry


class RowBlocks:
    """What `from_sparse` returns. `A @ x` takes a vector or a block, and gives a Dask array."""

    ndim = 2
    __array_ufunc__ = None

    def __init__(self, blocks: list[_Block], shape: Any, dtype: np.dtype, client: Any) -> None:
        self._blocks, self.shape, self.dtype, self._client = blocks, shape, dtype, client

    def __matmul__(self, x: Any) -> Any:
        x, blocks = with_known_chunks(x), self._blocks
        if x.ndim not in (1, 2) or len(x) != self.shape[1]:
            raise ValueError(f"dimension mismatch: A has shape {self.shape} and x has {x.shape}")
        parts = [x[block.columns].rechunk(-1, method="tasks") for block in blocks]
        if self._client is None:
            products = [
                dask.delayed(operator.matmul)(block.matrix, part)
                for block, part in zip(blocks, parts)
            ]
        else:
            # Submitted at once: a lazy task loses its tie to a worker when Dask fuses it.
            products = [
                self._client.submit(operator.matmul, block.matrix, part, workers=block.worker)
                for block, part in zip(blocks, self._client.compute(parts))
            ]
        meta = np.empty_like(x._meta, dtype=np.promote_types(self.dtype, x.dtype))
        return dask.array.concatenate(
            [
                dask.array.from_delayed(product, (block.rows, *x.shape[1:]), meta=meta)
                for block, product in zip(blocks, products)
            ]
        )

    dot = matvec = matmat = __matmul__

    def __repr__(self) -> str:
        rows, columns = self.shape
        return f"<rocmini RowBlocks, {rows}×{columns} {self.dtype}, in {len(self._blocks)} blocks>"


def from_sparse(A: Any, rows_per_block: int, *, device: str | None = None) -> RowBlocks:
    """Deal out the rows of a SciPy, CuPy or rocmini matrix to the current client's workers.

    Each worker keeps an optimized copy of its blocks, on its GPU if it has one; `device="cpu"` or
    `"gpu"` overrides that. Without a `distributed.Client` the blocks stay in this process.
    """
    if (size := as_integer("rows_per_block", rows_per_block)) < 1:
        raise ValueError(f"rows_per_block must be at least 1; got {size}")
    if device not in (None, "cpu", "gpu"):
        raise ValueError(f"device must be 'cpu', 'gpu' or None; got {device!r}")
    matrix = csr_array(A.get() if isinstance(A, Snapshot) else A, device="cpu").get()
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is not None:
        client.wait_for_workers(1)
    workers = itertools.cycle(client.nthreads() if client else [None])
    blocks = []
    for start, worker in zip(range(0, max(1, matrix.shape[0]), size), workers):
        rows = matrix[start : start + size]
        low, high = (int(rows.indices.min()), int(rows.indices.max()) + 1) if rows.nnz else (0, 0)
        rows = scipy.sparse.csr_array(
            (rows.data, rows.indices - low, rows.indptr), (rows.shape[0], high - low)
        )
        if client is None:
            held = dask.delayed(_optimized(rows, device), traverse=False)
        else:
            (sent,) = client.scatter([rows], workers=worker, hash=False)
            held = client.submit(_optimized, sent, device, workers=worker)
        blocks.append(_Block(held, worker, rows.shape[0], slice(low, high)))
    return RowBlocks(blocks, matrix.shape, matrix.dtype, client)


def _optimized(rows: Any, device: str | None) -> Any:
    return csr_array(rows, device=device).optimize()
