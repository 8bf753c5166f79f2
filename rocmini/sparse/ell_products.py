"""Plans and launches the products of plain or sliced ELL with a vector or a block."""

import functools

import numpy as np

from ..runtime.executor import Array, Executor
from ..runtime.integers import ceil_div, ceil_power_of_two
from ..runtime.spec import Kernel
from .update import Update, Variant

_THREADS, _ROUNDS = 256, 1
_MOST_ACROSS = 8  # a lane keeps a sum for each member of its group
_IN_FLIGHT = 8


@functools.cache
def plan_ell(variant: Variant, index: np.dtype, sliced: bool, across: int, wave: int) -> Kernel:
    terms = (
        _IN_FLIGHT if variant.sum.itemsize * variant.pack < 16 or across > 1 else _IN_FLIGHT // 2
    )
    return Kernel.of(
        f"{'sliced_' * sliced}ell_product_{variant.sum.name}",
        "sparse/kernels/ell_product.cu",
        threads=_THREADS,
        lds_bytes=16 * _THREADS // wave if variant.dots else 0,
        WAVE=wave,
        ROUNDS=_ROUNDS,
        SLICED=sliced,
        ACROSS=across,
        TERMS=terms,
        IN_FLIGHT=terms if across == 1 else 4,
        Index=index,
        Column=np.dtype(np.uint16) if sliced else index,
        **variant.constants(),
    )


def multiply_ell(
    executor: Executor,
    values: Array,
    update: Update,
    matrix: np.void,
    index: np.dtype,
    long_sums: Array | None = None,
) -> None:
    """`matrix` is the kernel's `Matrix`. It is sliced if the values are a vector."""
    x, y = update.x, update.y
    variant, arguments = update.prepared(executor, values)
    packs = x.shape[1] // variant.pack if x.ndim == 2 else 1
    across = min(ceil_power_of_two(packs), _MOST_ACROSS)
    kernel = plan_ell(variant, index, values.ndim == 1, across, executor.target.wave)
    tiles = ceil_div(packs, across)
    blocks = ceil_div(len(y), _THREADS * _ROUNDS) * tiles
    shares = update.new_dot_shares(executor, blocks) if variant.dots else None
    executor.launch(kernel, blocks, values, x, y, long_sums, shares, *arguments, matrix, tiles)
