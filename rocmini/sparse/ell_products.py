"""Plans and launches the products of plain or sliced ELL with a vector or a block."""

import functools
from typing import NamedTuple

import numpy as np

from ..runtime.executor import Array, Executor
from ..runtime.integers import ceil_div, ceil_power_of_two
from ..runtime.spec import Kernel
from .update import Update, Variant

_THREADS = 128
_MOST_ACROSS = 8  # a lane keeps a sum for each member of its group


class Storage(NamedTuple):
    indices: np.dtype
    in_flight: int  # slots of a row that are loaded at once
    sliced: bool = False
    far: bool = False  # some columns have high bits


def slots_in_flight(width: int) -> int:
    """All of a short row's. More would cost more in registers than they gain."""
    return width if 5 <= width <= 7 else 5


@functools.cache
def plan_ell(variant: Variant, storage: Storage, across: int, wave: int) -> Kernel:
    words = (variant.value.itemsize + variant.sum.itemsize * variant.pack) // 4
    is_light = words <= 4 and storage.indices.itemsize == 4 and variant.plain
    in_flight = storage.in_flight
    resident = (12 if in_flight == 5 else 10) if is_light else 4 if across > 1 else 5
    return Kernel.of(
        f"{'sliced_' * storage.sliced}ell_product_{variant.sum.name}",
        "sparse/kernels/ell_product.cu",
        threads=_THREADS,
        lds_bytes=16 * _THREADS // wave if variant.dots else 0,
        WAVE=wave,
        RESIDENT=resident,
        SLICED=storage.sliced,
        FAR=storage.far,
        ACROSS=across,
        IN_FLIGHT=in_flight if across == 1 else 2 if across == _MOST_ACROSS else 4,
        Index=storage.indices,
        Column=np.dtype(np.uint16) if storage.sliced else storage.indices,
        **variant.constants(),
    )


def multiply_ell(
    executor: Executor,
    values: Array,
    update: Update,
    storage: Storage,
    matrix: np.void,
    long_sums: Array | None = None,
) -> None:
    """`matrix` is the kernel's `Matrix`."""
    x, y = update.x, update.y
    variant, arguments = update.prepared(executor, values)
    packs = x.shape[1] // variant.pack if x.ndim == 2 else 1
    across = min(ceil_power_of_two(packs), _MOST_ACROSS)
    kernel, tiles = (
        plan_ell(variant, storage, across, executor.target.wave),
        ceil_div(packs, across),
    )
    blocks = ceil_div(len(y), _THREADS) * tiles
    shares = update.new_dot_shares(executor, blocks) if variant.dots else None
    executor.launch(kernel, blocks, values, x, y, long_sums, shares, *arguments, matrix, tiles)
