"""MIS-2 aggregation (Bell, Dalton and Olson; see `amg`), by Luby's rounds with fixed priorities."""

import numpy as np

from rocmini.primitives.map import Map
from rocmini.primitives.reductions import any_true
from rocmini.primitives.scan import exclusive_scan
from rocmini.primitives.segmented import segmented_reduce
from rocmini.runtime.declarations import I32
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.sparse._storage.entries import Csr

MAX_ROWS = 2**30
_ROOT = 2**31 - 1  # above every priority; 0 is a row that can no longer be a root
_MIXERS = 0x2C1B3C6D, 0x297A2D39  # odd, so that multiplying by one is a bijection
_MIXED = "unsigned bits = i;" + "".join(
    f"bits = bits * {odd}u & {MAX_ROWS - 1}u; bits ^= bits >> 15;" for odd in _MIXERS
)

PRIORITIES = Map(
    "multigrid_priorities",
    "raw I indptr",
    "int32 key",
    _MIXED + "key = indptr[i + 1] - indptr[i] > 1 ? bits + 1 : 0",
)
NOISE = Map("multigrid_noise", "float64 unit", "T item", _MIXED + "item = T(bits * unit - 0.5)")
GROUPS = Map(
    "multigrid_groups",
    "raw int32 of_nodes, int32 node, T scale",
    "int32 group",
    "group = scale == T(0) ? 0 : of_nodes[node]",
)
DECIDE = Map(
    "multigrid_decide",
    "int32 key, int32 best",
    "int32 decided, bool is_root, bool is_undecided",
    f"""
    is_root = key == {_ROOT} || (key > 0 && best == key);
    is_undecided = !is_root && key > 0 && best < {_ROOT};
    decided = is_root ? {_ROOT} : is_undecided ? key : 0
    """,
)
JOIN = Map(
    "multigrid_join",
    "bool is_settled, int32 own, int32 best",
    "int32 number, bool has_number",
    "number = is_settled ? own : best; has_number = number",
)


def aggregates_of(graph: Csr) -> tuple[Array, int]:
    """Each row's aggregate, numbered from 1 or 0 if isolated, and the number of aggregates."""
    backend, (indices, indptr) = graph.backend, graph.pattern.arrays  # it includes the diagonal
    longest = graph.pattern.longest_row

    def neighbour_max(values: Array) -> Array:
        return segmented_reduce(backend, values, indptr, np.maximum, order=indices, longest=longest)

    keys = _priorities(backend, indptr)
    while True:
        keys, is_root, is_undecided = _mis_round(backend, keys, neighbour_max(neighbour_max(keys)))
        if not any_true(backend, is_undecided):
            break
    ranks = exclusive_scan(backend, is_root, I32)
    numbers, is_settled = _join(backend, is_root, ranks[1:], backend.xp.zeros(keys.size, I32))
    for _ in range(2):
        numbers, is_settled = _join(backend, is_settled, numbers, neighbour_max(numbers))
    return numbers, int(ranks[-1])


def aggregates_of_rows(backend: Backend, of_nodes: Array, nodes: Array, scales: Array) -> Array:
    """Each row joins its node's aggregate, unless its scale is 0."""
    if not isinstance(backend, Executor):
        return of_nodes[nodes] * (scales != 0)
    GROUPS(backend, of_nodes, nodes, scales, group := backend.empty(nodes.size, I32))
    return group


def _join(backend: Backend, is_settled: Array, own: Array, best: Array) -> list[Array]:
    """Each row keeps its own number or takes the best. Also returns which rows now have one."""
    if isinstance(backend, Executor):
        results = [backend.empty(own.size, dtype) for dtype in (I32, bool)]
        JOIN(backend, is_settled, own, best, *results)
        return results
    numbers: Array = np.where(is_settled, own, best)
    return [numbers, numbers > 0]


def _priorities(backend: Backend, indptr: Array) -> Array:
    """Distinct and pseudo-random, so that few rounds are needed whatever the numbering."""
    if isinstance(backend, Executor):
        PRIORITIES(backend, indptr, keys := backend.empty(indptr.size - 1, I32))
        return keys
    return (_mixed(indptr.size - 1) + 1) * (np.diff(indptr) > 1)


def noise_vector(backend: Backend, size: int, dtype: np.dtype) -> Array:
    """Pseudo-random, between -1/2 and 1/2, and the same on the host as on a device."""
    if not isinstance(backend, Executor):
        return (_mixed(size) / MAX_ROWS - 0.5).astype(dtype)
    NOISE(backend, np.float64(1 / MAX_ROWS), items := backend.empty(size, dtype))
    return items


def _mixed(count: int) -> np.ndarray:
    bits = np.arange(count, dtype=np.uint32)
    for odd in _MIXERS:
        bits = bits * np.uint32(odd) & np.uint32(MAX_ROWS - 1)
        bits ^= bits >> np.uint32(15)
    return bits.view(I32)


def _mis_round(backend: Backend, keys: Array, best: Array) -> list[Array]:
    """Returns the new keys, the roots, and the rows that are still undecided."""
    if isinstance(backend, Executor):
        results = [backend.empty(keys.size, dtype) for dtype in (I32, bool, bool)]
        DECIDE(backend, keys, best, *results)
        return results
    is_root = (keys == _ROOT) | ((keys > 0) & (best == keys))
    is_undecided = ~is_root & (keys > 0) & (best < _ROOT)
    return [np.where(is_root, _ROOT, keys * is_undecided), is_root, is_undecided]
