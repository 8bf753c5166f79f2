"""The planners' fitted numbers: what each means and may be, and a table for each family of cards.

`python -m rocmini tune` fits them. FFT costs are in instructions for each point.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any

KIB = 1024


def _knob(work: str, *choices: float) -> Any:
    """`work` names the tuner's jobs whose time depends on it. Every choice gives right results."""
    return field(metadata={"work": work, "choices": choices})


@dataclass(frozen=True)
class Tuning:
    # An FFT's block. Small blocks of rows finish at different times, which keeps memory busy.
    row_threads: int = _knob("rows", 32, 64, 128, 256)
    column_run_bytes: int = _knob("columns", 32, 128, 256, 512)  # the longest contiguous run to try
    block_bytes: int = _knob("ffts", 64 * KIB, 128 * KIB)  # of data in a block's registers
    thread_bytes: int = _knob("ffts", 160, 288)  # of data in one thread's registers
    spare_registers: int = _knob("ffts", 14, 22, 30, 38)  # that a thread needs besides its data
    # From this size of a complex number on, butterflies take their twiddles in by multiply-adds.
    folded_item_bytes: int = _knob("ffts", 8, 16, 32)
    # How the blocks of a compute unit share its LDS. Exchanges are split unless the unit holds
    # `held_bytes` of data, and a swizzle replaces padding to fit up to `swizzled_blocks`.
    held_bytes: int = _knob("ffts", 32 * KIB, 64 * KIB, 128 * KIB)
    swizzled_blocks: int = _knob("ffts", 2, 4, 8)
    split_column_bytes: int = _knob("columns", 30_000, 60_000, 128 * KIB)  # above it, to free L1
    # The costs that choose a block.
    register_cost: float = _knob("ffts", 0, 0.003, 0.006, 0.012)  # relative, per register above 48
    staging_cost: int = _knob("rows", 0, 8, 32)
    short_run_cost: int = _knob("columns", 400, 800, 1600, 3200)  # divided by the run's bytes
    lone_block_cost: int = _knob("ffts", 0, 20, 80, 320)  # if only one fits on a compute unit
    # The costs that choose how a long transform is split.
    free_work: int = _knob("ffts", 50, 100, 200)  # that a pass over memory hides
    slow_column: int = _knob("columns", 2400, 4800, 9500, 19000)  # this length costs a second pass
    slow_filtered_column: int = _knob("fused", 1650, 3300, 6600)  # the same, with a filter's loads

    tile_threads: int = _knob("transposes", 64, 128, 256, 512)
    tile_bytes: int = _knob("transposes", 2 * KIB, 8 * KIB, 16 * KIB, 32 * KIB)

    window_threads: int = _knob("vectors", 64, 128, 256)  # of the CSR product
    window_entries: int = _knob("vectors", 3, 7, 11, 15)  # per thread; odd, against bank conflicts
    unit_threads: int = _knob("vectors", 512, 768, 1024)  # windows shrink to keep these resident
    ell_threads: int = _knob("vectors", 64, 128, 256)
    piece_loads: int = _knob("blocks", 2, 4, 8)  # in flight, in a product with a dense block
    sort_threads: int = _knob("sorts", 256, 512)
    sort_tile_bytes: int = _knob("sorts", 8 * KIB, 16 * KIB, 32 * KIB)
    sort_few_tiles: int = _knob("sorts", 0, 4096)  # whose counts are scanned in one launch
    stage_blocks: int = _knob("solvers", 1, 2, 4, 8)  # per compute unit

    filter_threads: int = _knob("filters", 128, 256)  # of a direct convolution
    filter_run_bytes: int = _knob("filters", 32, 64)  # of the outputs in a thread's registers
    # The taps that cost as much as a convolution's transforms, along one axis and along several.
    direct_taps: int = _knob("convolutions", 24, 48, 96, 192)
    direct_taps_across: int = _knob("convolutions", 72, 144, 288, 576)


CHOICES = {knob.name: knob.metadata["choices"] for knob in fields(Tuning)}
WORK = {knob.name: knob.metadata["work"] for knob in fields(Tuning)}


def kinds_of(work: str) -> set[str]:
    return {"rows", "columns", "fused"} if work == "ffts" else {work}


# Timed on an H100 and an H200.
NVIDIA = Tuning(
    row_threads=64,
    column_run_bytes=256,
    block_bytes=128 * KIB,
    thread_bytes=288,
    spare_registers=22,
    folded_item_bytes=32,  # which is never: fewer instructions made an H200 no faster
    held_bytes=128 * KIB,
    swizzled_blocks=4,
    split_column_bytes=60_000,
    register_cost=0.006,
    staging_cost=8,
    short_run_cost=1600,
    lone_block_cost=20,
    free_work=100,
    slow_column=9500,
    slow_filtered_column=3300,
    tile_threads=256,
    tile_bytes=16 * KIB,
    window_threads=128,
    window_entries=15,
    unit_threads=768,
    ell_threads=128,
    piece_loads=4,
    sort_threads=512,
    sort_tile_bytes=32 * KIB,
    sort_few_tiles=4096,
    stage_blocks=4,
    filter_threads=256,
    filter_run_bytes=64,
    direct_taps=96,
    direct_taps_across=288,
)
# It differs where AMD's machine code, or the crowded model, asks for it. No card has timed it.
CDNA = replace(
    NVIDIA,
    column_run_bytes=128,
    spare_registers=30,
    folded_item_bytes=8,
    held_bytes=64 * KIB,
    swizzled_blocks=2,
    split_column_bytes=128 * KIB,
    lone_block_cost=320,
    window_threads=256,
    unit_threads=1024,
    sort_threads=256,
    sort_tile_bytes=16 * KIB,
    sort_few_tiles=0,
    filter_run_bytes=32,
)
RDNA = replace(
    CDNA,
    folded_item_bytes=16,  # it issues most operations on floats in pairs, but not those
    window_threads=128,  # a window of the same size, since its chunks are longer
)
