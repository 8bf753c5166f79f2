"""Row-wise steps of the set-up: by a method's kernel on a device, and with NumPy on the host."""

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
from rocmini.sparse.linalg._problem.row_products import lanes_for

THREADS = 256
_MAX_ENTRIES_PER_LANE = 2048  # in the longest row; more lanes would slow down every other row


class Job(IntEnum):
    SCALES = 0
    WEIGHTS = 1
    STRENGTH = 2
    FILTERED_STEP = 3
    COARSE_SIZES = 4
    ASYMMETRY = 5
    DIAGONAL_SIZES = 6
    LACKS_DOMINANCE = 7
    IS_SUSPECT = 8


class SystemJob(IntEnum):
    IGNORES_TRANSLATIONS = 0
    COUPLED_SCALES = 1
    SCALED_SQUARES = 2
    NODE_STRENGTH = 3
    JACOBI_WEIGHTS = 4
    JACOBI_STEP = 5


class ReductionJob(IntEnum):
    NORMALIZED = 0
    URGENCY = 1
    PICK = 2
    SWEEP = 3
    TRIMMED = 4
    RESTRICTION = 5
    INTERPOLATION = 6
    THINNED = 7
    FINE_WEIGHTS = 8
    DAMPED_WEIGHTS = 9
    INHERITED_SIZES = 10


_FILES = {Job: "set_up", SystemJob: "system_set_up", ReductionJob: "reduction_set_up"}


@functools.cache
def plan_set_up(jobs: type[IntEnum], value: np.dtype, index: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"multigrid_{_FILES[jobs]}_{value.name}",
        f"sparse/linalg/_multigrid/kernels/{_FILES[jobs]}.cu",
        threads=THREADS,
        declares=(jobs,),
        WAVE=wave,
        MAY_BRANCH=True,
        IS_LOOP=False,
        Value=value,
        Wide=wide_dtype(value),
        Real=np.finfo(value).dtype,
        Index=index,
    )


def lanes_with_hubs(A: Csr) -> int:
    """As `lanes_for`, but no fewer than the longest row needs."""
    backend: Any = A.backend
    target, longest = backend.target, A.pattern.longest(backend)
    fitting = target.max_blocks(THREADS) * THREADS // max(1, A.shape[0])
    for_hubs = floor_power_of_two(min(longest // _MAX_ENTRIES_PER_LANE, fitting))
    return min(max(lanes_for(A, target.wave), for_hubs), target.wave)


def _run(
    job: IntEnum,
    A: Csr,
    out: Array,
    is_kept: Array,
    factor: float = 0,
    *,
    count: int = 0,
    stride: int = 0,
    scales: Array = None,
    mode: Array = None,
    flags: Array = None,
    sizes: Array = None,
) -> Array:
    backend: Any = A.backend
    (_, data, pattern), rows, lanes = A, A.shape[0], lanes_with_hubs(A)
    backend.launch(
        plan_set_up(type(job), data.dtype, pattern.indices.dtype, backend.target.wave),
        ceil_div(rows * lanes, THREADS),
        *(int(job), data, *pattern.arrays, rows, lanes.bit_length() - 1, np.float64(factor)),
        *(count, stride, scales, mode, flags, sizes, out, is_kept),
    )
    return out


def run_on_rows(job: IntEnum, A: Csr, dtype: Any, factor: float = 0, **given: Any) -> Array:
    """A result for each row. A must be on a device."""
    return _run(job, A, A.backend.empty(A.shape[0], dtype), None, factor, **given)


def run_on_entries(job: IntEnum, A: Csr, dtype: Any, factor: float = 0, **given: Any) -> Csr:
    """A result for each entry."""
    out = A.backend.empty(A.data.size, dtype)
    return A._replace(data=_run(job, A, out, None, factor, **given))


def run_and_prune(job: IntEnum, A: Csr, factor: float = 0, **given: Any) -> Csr:
    """A new value for each entry, without the zeros."""
    out, is_kept = (A.backend.empty(A.data.size, dtype) for dtype in (A.data.dtype, bool))
    return A._replace(data=_run(job, A, out, is_kept, factor, **given)).where(is_kept)


def rows_of(A: Csr) -> Array:
    return row_indices(A.backend, A.pattern.indptr, A.data.size)


def reduce_rows(A: Csr, values: Array, fold: Any = np.add) -> Array:
    """Reduces the values of each row. An empty row gives 0."""
    return segmented_reduce(A.backend, values, A.pattern.indptr, fold)


def reciprocals(xp: Any, values: Array, is_used: Array) -> Array:
    return xp.where(is_used, 1 / xp.where(is_used, values, 1), 0).astype(values.dtype, copy=False)
