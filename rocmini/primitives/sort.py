"""A stable radix sort, least significant digit first, over only the bits that the keys use.

Satish et al., "Fast sort on CPUs, GPUs and Intel MIC architectures", Intel Labs technical report.
"""

import functools

import numpy as np

from rocmini.runtime.arrays import index_dtype
from rocmini.runtime.cards.target import Target
from rocmini.runtime.declarations import I32, U8, U16, Repeated, Struct, word
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel, Scratch, Step

from .compressed import row_pointers
from .reductions import integer_sum
from .scan import plan_row_scans, plan_scan

POSITIONS = None  # as a payload: the position that each key had
_MAX_ROUNDS = 16  # keys that a thread holds
_UNIT_THREADS = 768
_GIVEN = "keys", "first", "second"


@functools.cache
def _counting(key_bytes: int, threads: int) -> Kernel:
    name, file = f"radix_count_{key_bytes}b", "primitives/kernels/radix_count.cu"
    return Kernel.of(name, file, threads=threads, lds_bytes=4 * threads, Key=word(key_bytes))


def _tile_lds(tile: int, item_bytes: int, index: np.dtype, threads: int, waves: int) -> Struct:
    return Struct.of(
        "Lds",
        aligned_to=16,
        staged=Repeated(U8, max(tile * item_bytes, 4 * waves * threads)),
        moves=Repeated(index, threads),  # for each digit, from the tile to the result
        digits=Repeated(U8 if threads <= 256 else U16, tile),
        by_wave=Repeated(I32, waves),
    )


@functools.cache
def _scattering(sizes: tuple[int, ...], index: np.dtype, target: Target) -> tuple[Kernel, int]:
    """For the item sizes of the keys and their payloads. Also returns the keys in a tile."""
    threads, waves = target.tuning.sort_threads, target.tuning.sort_threads // target.wave
    rounds = min(_MAX_ROUNDS, target.tuning.sort_tile_bytes // max(sizes) // threads)
    lds = _tile_lds(rounds * threads, max(sizes), index, threads, waves)
    if lds.dtype.itemsize > target.lds_bytes:  # half a tile fits in 48 KB under any tuning
        rounds //= 2
        lds = _tile_lds(rounds * threads, max(sizes), index, threads, waves)
    key, first, second = (word(size) for size in (*sizes, 4, 4)[:3])
    kernel = Kernel.of(
        f"radix_scatter_{'_'.join(f'{size}b' for size in sizes)}",
        "primitives/kernels/radix_scatter.cu",
        threads=threads,
        lds=lds,
        WAVE=target.wave,
        ROUNDS=rounds,
        MAY_BE_BY_DIGIT=target.tuning.sort_few_tiles > 0,
        PAYLOADS=len(sizes) - 1,
        RESIDENT=max(1, _UNIT_THREADS // threads),
        Index=index,
        Key=key,
        First=first,
        Second=second,
    )
    return kernel, rounds * threads


def plan_sort(size: int, bits: int, dtypes: tuple[np.dtype, ...], target: Target) -> list[Step]:
    """From the slots "keys", "first" and "second" to new arrays in "keys 0" and so on."""
    index, names, unused = index_dtype(size), _GIVEN[: len(dtypes)], [None] * (3 - len(dtypes))
    scattering, tile = _scattering(tuple(dtype.itemsize for dtype in dtypes), index, target)
    counting, tiles = _counting(dtypes[0].itemsize, scattering.threads), ceil_div(size, tile)
    sources, shift, steps = names, 0, []
    is_by_digit = 1 < tiles <= target.tuning.sort_few_tiles  # a wave then scans each digit
    # A block has a thread for each digit. Fewer digits make longer runs, so passes share the bits.
    passes = ceil_div(bits, scattering.threads.bit_length() - 1)
    for done in range(passes):
        width = ceil_div(bits - shift, passes - done)
        if tiles > 1:
            counts, fixed = (
                Scratch("counts", tiles << width, I32),
                (size, tile, shift, 1 << width),
            )
            steps.append(Step(counting, tiles, (sources[0], "counts"), fixed, (counts,)))
            if is_by_digit:
                steps += plan_row_scans(1 << width, tiles, I32.itemsize, index, target)
            else:
                steps += plan_scan(tiles << width, I32.itemsize, index, target)
        results = tuple(f"{name} {(passes - 1 - done) % 2}" for name in names)  # two sets in turn
        new = tuple(Scratch(slot, size, dtype) for slot, dtype in zip(results, dtypes) if done < 2)
        slots = *sources, *unused, *results, *unused, "totals" if tiles > 1 else None
        numbers = size, shift, 1 << width, int(is_by_digit)
        steps.append(Step(scattering, tiles, slots, numbers, new))
        sources, shift = results, shift + width
    return steps


def radix_sort(backend: Backend, keys: Array, bound: int, *payloads: Array | None) -> list[Array]:
    """Keys from `range(bound)` in stable order, then each of up to two payloads in that order."""
    if not isinstance(backend, Executor):
        order = radix_argsort(backend, keys, bound)
        return [order if array is POSITIONS else array.take(order) for array in (keys, *payloads)]
    arrays = [a if a is POSITIONS else backend.xp.ascontiguousarray(a) for a in (keys, *payloads)]
    dtypes = tuple(index_dtype(keys.size) if a is POSITIONS else a.dtype for a in arrays)
    if not keys.size:
        return [backend.empty(0, dtype) for dtype in dtypes]
    bits = max(1, min((bound - 1).bit_length(), 8 * keys.itemsize - 1))
    backend.bound(plan_sort, keys.size, bits, dtypes)(slots := dict(zip(_GIVEN, arrays)))
    return [slots[f"{name} 0"] for name in _GIVEN[: len(arrays)]]


def radix_argsort(backend: Backend, keys: Array, bound: int) -> Array:
    """The stable order of keys from `range(bound)`."""
    if isinstance(backend, Executor):
        return radix_sort(backend, keys, bound, POSITIONS)[1]
    # NumPy has a radix sort too, for keys of up to 16 bits.
    return np.argsort(keys.astype(np.min_scalar_type(max(0, bound - 1))), kind="stable")


def group_by_key(backend: Backend, keys: Array, bound: int, *payloads: Array | None) -> list[Array]:
    """The `indptr` of keys from `range(bound)` once they are sorted, then the sorted payloads."""
    keys, *moved = radix_sort(backend, keys, bound, *payloads)
    return [row_pointers(backend, keys, bound), *moved]


def count_distinct(backend: Backend, keys: Array, bound: int) -> int:
    (keys,) = radix_sort(backend, keys, bound)
    return min(1, keys.size) + integer_sum(backend, keys[1:] != keys[:-1])
