"""Whether index arrays still equal an earlier copy of them."""

import functools
from collections.abc import Sequence

import numpy as np

from rocmini.runtime.declarations import U8
from rocmini.runtime.executor import Array, Executor, Place
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel

_THREADS = 256


@functools.cache
def plan_comparison(index: np.dtype, wave: int) -> Kernel:
    file = "sparse/_primitives/kernels/compare.cu"
    return Kernel.of("compare_indices", file, threads=_THREADS, WAVE=wave, Index=index)


def start_with(place: Place, arrays: Sequence[Array], copies: Sequence[Array]) -> bool:
    """Whether one or two contiguous arrays of one dtype start with their copies. It waits."""
    if not isinstance(place, Executor):
        return all(np.array_equal(a[: len(copy)], copy) for a, copy in zip(arrays, copies))
    target, given = place.target, [None, None, 0] * 2
    given[: 3 * len(arrays)] = (n for a, copy in zip(arrays, copies) for n in (a, copy, copy.size))
    size = max(copy.size for copy in copies)
    blocks = min(ceil_div(size, 8 * _THREADS), 8 * target.compute_units)
    flags = place.empty(blocks * _THREADS // target.wave, U8)
    place.launch(plan_comparison(copies[0].dtype, target.wave), blocks, *given, flags)
    return not place.download(flags).any()
