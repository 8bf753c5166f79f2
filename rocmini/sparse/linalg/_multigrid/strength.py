"""Strength of connection: the error that smoothing leaves varies slowly along strong ones."""

import numpy as np

from rocmini.primitives.vectors import take
from rocmini.runtime.executor import Array, Executor
from rocmini.sparse._storage.entries import Coo, Csr

from .nodes import Nodes
from .rows import Job, SystemJob, reduce_rows, rows_of, run_on_entries, run_on_rows
from .smoothing import scales_of

THRESHOLD = 0.3  # relative to a row's strongest; anisotropic bilinear elements have false 1/4s
_MAX_NODE_THRESHOLD = 0.5
_LOOSE = 0.01  # the sum of a row's couplings, relative to its diagonal


def strong_entries(A: Csr, scales: Array, mode: Array) -> Array:
    """Flags the strong connections and the diagonal. A row whose scale is 0 has no connections.

    An entry is weighted by the mode, and if it is real its sign must oppose the diagonal's.
    """
    if isinstance(A.backend, Executor):
        return run_on_entries(Job.STRENGTH, A, bool, THRESHOLD, scales=scales, mode=mode).data
    row, column, is_used = rows_of(A), A.pattern.indices, scales != 0
    sizes = A.data * (mode * is_used)[column]
    is_signed = A.data.dtype.kind != "c"
    sizes = sizes * (-np.sign(scales) * np.sign(mode))[row] if is_signed else abs(sizes)
    sizes *= is_used[row] & (row != column)
    cutoff = THRESHOLD * reduce_rows(A, sizes, np.maximum)
    return (row == column) | ((sizes > 0) & (sizes >= cutoff[row]))


def coupled_scales(A: Csr, scales: Array) -> Array:
    """The scales, but 0 for an unknown that a Dirichlet row or a penalty holds in place."""
    if isinstance(A.backend, Executor):
        return run_on_rows(SystemJob.COUPLED_SCALES, A, scales.dtype, _LOOSE, scales=scales)
    return scales * (reduce_rows(A, _scaled(A, scales)) > 1 + _LOOSE)


def strong_nodes(A: Csr, scales: Array, nodes: Nodes, is_coarse: bool) -> Csr:
    """The graph of the nodes' strong connections, with its diagonal.

    A coupling is the Frobenius norm of a block, relative to the two diagonal blocks. On the mesh,
    the threshold is the node's strongest coupling: about 1/4 among regular elements, and 1/2 across
    thin ones, whose false couplings are larger. Coarse levels have wide stencils, and take 1/2.
    """
    backend, limit = A.backend, _MAX_NODE_THRESHOLD**2  # since the couplings stay squared
    if isinstance(backend, Executor):
        data = run_on_entries(SystemJob.SCALED_SQUARES, A, A.data.dtype, scales=scales).data
    else:
        data = (_scaled(A, scales) ** 2).astype(A.data.dtype)
    row, column = (take(backend, nodes.of_rows, at) for at in (rows_of(A), A.pattern.indices))
    blocks = Coo(backend, data, row, column, (nodes.total,) * 2).compressed()
    del data, row, column
    scales = scales_of(blocks)
    if isinstance(backend, Executor):
        job = SystemJob.NODE_STRENGTH
        graph = run_on_entries(job, blocks, bool, limit, count=int(is_coarse), scales=scales)
        return graph.where(graph.data)
    is_diagonal = (row := rows_of(blocks)) == blocks.pattern.indices
    strongest = reduce_rows(blocks, sizes := _scaled(blocks, scales) * ~is_diagonal, np.maximum)
    cutoff = strongest * (limit if is_coarse else np.minimum(strongest, limit))
    return blocks.where(is_diagonal | ((sizes > 0) & (sizes >= cutoff[row])))


def _scaled(A: Csr, scales: Array) -> Array:
    """The sizes of the entries, once the diagonal is scaled to ones."""
    return abs(A.data) * abs(scales)[rows_of(A)] * abs(scales)[A.pattern.indices]
