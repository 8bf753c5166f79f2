"""The planners' fitted numbers: what each means and may be, and a table for each family of cards.

`python -m rocmini tune` fits them. FFT costs are in instructions for each point.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any

KIB = 1024


def _knob(work: str, *choices: float) -> Any:
    """`work` names the tuner's jobs that it bears on. Every choice gives right results."""
    return field(metadata={"work": work, "choices": choices})


@dataclass(frozen=True)
class Tuning:
    # An FFT's block. Small blocks of rows finish out of step, which keeps memory busy.
    row_threads: int = _knob("rows", 32, 64, 128, 256)
    column_run_bytes: int = _knob("columns", 32, 128, 256, 512)  # the longest worth trying
    block_bytes: int = _knob("ffts", 64 * KIB, 128 * KIB)  # the data in its registers
    thread_bytes: int = _knob("ffts", 160, 288)  # those in one thread's
    spare_registers: int = _knob("ffts", 14, 22, 30, 38)  # of a thread, beside its data
    # How a unit's blocks share its LDS.
    held_bytes: int = _knob("ffts", 32 * KIB, 64 * KIB, 128 * KIB)  # short of this, split exchanges
    swizzled_blocks: int = _knob("ffts", 2, 4, 8)  # the most for whose sake padding is given up
    split_column_bytes: int = _knob("columns", 30_000, 60_000, 128 * KIB)  # frees L1 beyond this
    # The costs that choose a block.
    register_cost: float = _knob("ffts", 0, 0.003, 0.006, 0.012)  # a share, for each one past 48
    staging_cost: int = _knob("rows", 0, 8, 32)
    short_run_cost: int = _knob("columns", 400, 800, 1600, 3200)  # divided by the run's bytes
    lone_block_cost: int = _knob("ffts", 0, 20, 80, 320)  # if no other fits on its unit
    # The costs that choose a split.
    free_work: int = _knob("ffts", 50, 100, 200)  # hides behind a trip through memory
    slow_column: int = _knob("columns", 2400, 4800, 9500, 19000)  # a length that costs a trip more
    slow_filtered_column: int = _knob("fused", 1650, 3300, 6600)  # the same, for a filter's loads

    tile_threads: int = _knob("transposes", 64, 128, 256, 512)
    tile_bytes: int = _knob("transposes", 2 * KIB, 8 * KIB, 16 * KIB, 32 * KIB)

    window_threads: int = _knob("vectors", 64, 128, 256)  # of CSR's product
    window_entries: int = _knob("vectors", 3, 7, 11, 15)  # the most for each; odd, for LDS's banks
    unit_threads: int = _knob("vectors", 512, 768, 1024)  # a unit's, for whose sake windows shrink
    ell_threads: int = _knob("vectors", 64, 128, 256)
    piece_loads: int = _knob("blocks", 2, 4, 8)  # in flight, in a product with a block
    sort_threads: int = _knob("sorts", 256, 512)
    sort_tile_bytes: int = _knob("sorts", 8 * KIB, 16 * KIB, 32 * KIB)
    stage_blocks: int = _knob("solvers", 1, 2, 4, 8)  # for each unit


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
    stage_blocks=4,
)
# It differs where AMD's machine code, or the crowded model, asks for it. No card has timed it.
CDNA = replace(
    NVIDIA,
    column_run_bytes=128,
    spare_registers=30,
    held_bytes=64 * KIB,
    swizzled_blocks=2,
    split_column_bytes=128 * KIB,
    lone_block_cost=320,
    window_threads=256,
    unit_threads=1024,
    sort_threads=256,
    sort_tile_bytes=16 * KIB,
)
RDNA = replace(CDNA, window_threads=128)  # a window of the same size, since its chunks are longer
