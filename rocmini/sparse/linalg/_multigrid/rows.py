"""Row-wise steps of the set-up: by one kernel on a device, and with NumPy on the host."""

import functools
from enum import IntEnum
from typing import Any

import numpy as np

from rocmini.primitives.compressed import row_indices
from rocmini.primitives.segmented import segmented_reduce
from rocmini.runtime.arrays import wide_dtype
from rocmini.runtime.executor import Array
from rocmini.runtime.integers import ceil_div, floor_power_of_two
from rocmini.runtime.spec import Kernel
from rocmini.sparse._storage.entries import Csr

_THREADS = 256
_MAX_ENTRIES_PER_LANE = 2048  # in the longest row; more lanes would slow down every other row


class Job(IntEnum):
    SCALES = 0
    WEIGHTS = 1
    STRENGTH = 2
    JACOBI_STEP = 3
    COARSE_SIZES = 4
    ASYMMETRY = 5
    DIAGONAL_SIZES = 6
    IS_SUSPECT = 7


@functools.cache
def plan_set_up(value: np.dtype, index: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"multigrid_set_up_{value.name}",
        "sparse/linalg/_multigrid/kernels/set_up.cu",
        threads=_THREADS,
        declares=(Job,),
        WAVE=wave,
        MAY_BRANCH=True,
        IS_LOOP=False,
        Value=value,
        Wide=wide_dtype(value),
        Real=np.finfo(value).dtype,
        Index=index,
    )


def lanes_for(A: Csr, wave: int) -> int:
    """The number of lanes that share a row, chosen by the mean row length."""
    return min(floor_power_of_two(A.data.size // max(1, 2 * A.shape[0])), wave)


def run_on_rows(
    job: Job,
    A: Csr,
    dtype: Any,
    factor: float = 0,
    *,
    scales: Array = None,
    mode: Array = None,
    is_strong: Array = None,
    sizes: Array = None,
) -> Array:
    """Returns a result for each row, or for some jobs each entry. A must be on a device."""
    backend: Any = A.backend
    (_, data, pattern), rows, wave = A, A.shape[0], backend.target.wave
    fitting = backend.target.max_blocks(_THREADS) * _THREADS // max(1, rows)
    for_hubs = floor_power_of_two(min(pattern.longest(backend) // _MAX_ENTRIES_PER_LANE, fitting))
    lanes = min(max(lanes_for(A, wave), for_hubs), wave)
    out = backend.empty(data.size if job in (Job.STRENGTH, Job.JACOBI_STEP) else rows, dtype)
    backend.launch(
        plan_set_up(data.dtype, pattern.indices.dtype, wave),
        ceil_div(rows * lanes, _THREADS),
        *(int(job), data, *pattern.arrays, rows, lanes.bit_length() - 1, np.float64(factor)),
        *(scales, mode, is_strong, sizes, out),
    )
    return out


def rows_of(A: Csr) -> Array:
    return row_indices(A.backend, A.pattern.indptr, A.data.size)


def reduce_rows(A: Csr, values: Array, fold: Any = np.add) -> Array:
    """Reduces the values of each row. An empty row gives 0."""
    return segmented_reduce(A.backend, values, A.pattern.indptr, fold)


def reciprocals(xp: Any, values: Array, is_used: Array) -> Array:
    return xp.where(is_used, 1 / xp.where(is_used, values, 1), 0).astype(values.dtype, copy=False)
