"""The entries of a dense product `u @ v.conj().T` at given places, which is known as SDDMM."""

import functools
from typing import Any

import numpy as np

from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div, ceil_power_of_two
from rocmini.runtime.spec import Kernel

_THREADS, _IN_FLIGHT = 256, 4
_MAX_LANES = 8  # which read a line of the cache at once; more would only add shuffles
_HOST_ITEMS = 2**16  # of u and of v, gathered at once


@functools.cache
def plan_sampling(dtype: np.dtype, index: np.dtype, pack: int, lanes: int) -> Kernel:
    file = "sparse/_spmv/kernels/sampled_product.cu"
    constants: dict[str, Any] = {"Sum": dtype, "Index": index, "PACK": pack, "LANES": lanes}
    name = f"sampled_product_{dtype.name}"
    return Kernel.of(name, file, threads=_THREADS, IN_FLIGHT=_IN_FLIGHT, **constants)


def sampled_product(
    backend: Backend, rows: Array, columns: Array, u: Array, v: Array, out: Array
) -> None:
    """Every array is C-ordered, and the indices are valid. u, v and `out` have one dtype."""
    if not isinstance(backend, Executor):
        step = _HOST_ITEMS // max(1, u.shape[1]) + 1
        for start in range(0, out.size, step):
            part = slice(start, start + step)
            np.einsum("ek,ek->e", u[rows[part]], v[columns[part]].conj(), out=out[part])
        return
    is_packed = not (backend.address(u) | backend.address(v) | u.shape[1] * u.itemsize) % 16
    pack = 16 // u.itemsize if is_packed else 1
    lanes = min(ceil_power_of_two(max(1, packs := u.shape[1] // pack)), _MAX_LANES)
    blocks = ceil_div(out.size * lanes, _THREADS * _IN_FLIGHT)
    kernel = plan_sampling(u.dtype, rows.dtype, pack, lanes)
    backend.launch(kernel, blocks, u, v, rows, columns, out, out.size, packs)
