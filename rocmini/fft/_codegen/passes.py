"""Lays a block's Stockham passes out: who sits where, the twiddle table, and the padding of LDS."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from rocmini.fft._planning.geometry import Chain, Geometry
from rocmini.runtime.banks import bank_cycles
from rocmini.runtime.integers import ceil_div
from rocmini.twiddle.tables import radix_table


class _Pass(NamedTuple):
    chain: Chain
    radix: int
    before: int  # the product of the chain's earlier radices
    across: bool
    twiddles_at: int

    def seats(self) -> tuple[np.ndarray, np.ndarray]:
        """The line and the lane of the first wave's threads."""
        threads = np.arange(min(32, self.chain.lanes * self.chain.lines))
        if self.across:
            return threads % self.chain.lines, threads // self.chain.lines
        return threads // self.chain.lanes, threads % self.chain.lanes


def pass_twiddles(chains: tuple[tuple[int, ...], ...], dtype: np.dtype) -> np.ndarray:
    """The radix table of each chain, with each pass's part transposed so that loads coalesce."""
    parts = []
    for radices in chains:
        table, before = radix_table(radices, dtype), 1
        for radix in radices:
            parts.append(table[before - 1 : before * radix - 1].reshape(before, -1).T.ravel())
            before *= radix
    return np.concatenate(parts)


def _passes(geometry: Geometry) -> list[_Pass]:
    access, passes, table_start = geometry.access, [], 0
    is_plane = len(geometry.chains) == 2 and not geometry.convolves
    for number, chain in enumerate(geometry.chains):
        across = number == 0 if is_plane else access.across
        for i, radix in enumerate(chain.radices):
            before = math.prod(chain.radices[:i])
            passes.append(_Pass(chain, radix, before, across, table_start + before - 1))
        table_start += chain.length - 1
    passes[-1] = passes[-1]._replace(across=access.store_across)
    passes[0] = passes[0]._replace(across=access.load_across)
    return passes


def _pitches(shortest: int, lanes: int, lines: int, slot_bytes: int, room: int) -> list[int]:
    banks = 128 // slot_bytes
    residues = {0, 1, 2, 4, 8, lanes, shortest | 1} if lines > 1 else set()
    pitches = {shortest, *(shortest + (residue - shortest) % banks for residue in residues)}
    return [pitch for pitch in pitches if pitch * lines * slot_bytes <= room]


def _exchange_layout(writes: _Pass, reads: _Pass, slot_bytes: int, room: int) -> tuple[int, int]:
    """(pitch, pad) with the fewest bank conflicts. The pad follows each finished sub-transform."""
    (line, lane), (read_line, read_lane) = writes.seats(), reads.seats()
    n, done, turns = reads.chain.length, writes.before * writes.radix, reads.before == 1
    aligning = (writes.before - done) % (128 // slot_bytes)  # the next one starts in the next bank
    choices = []
    for pad in {0} if turns else {pad for pad in (0, 1, aligning) if 4 * pad <= done}:
        for pitch in _pitches(
            n + n // done * pad, reads.chain.lanes, reads.chain.lines, slot_bytes, room
        ):
            if turns:
                written = (line // n * writes.chain.length + lane) * pitch + line % n
            else:
                written = line * pitch + lane // writes.before * (done + pad) + lane % writes.before
            read = read_line * pitch + read_lane + read_lane // done * pad
            choices.append(
                (bank_cycles(written, slot_bytes) + bank_cycles(read, slot_bytes), pitch, pad)
            )
    return min(choices)[1:]


@functools.lru_cache(1024)
def pass_constants(geometry: Geometry, room: int) -> tuple[dict[str, Any], int]:
    """The constants of stockham.cuh, and the LDS that they need out of `room` bytes."""
    passes, itemsize, size = _passes(geometry), geometry.itemsize, geometry.data_bytes
    stage_load, stage_store = geometry.stages
    # Columns gain from the cache that a split exchange leaves free.
    is_long_column = (
        geometry.access.across and geometry.chains[0].length > 512 and not geometry.holds_lines
    )
    split = 1.15 * size * min(geometry.resident, 1 + 2 * (room > 65536)) > room or (
        is_long_column and size > 60000
    )
    slot_bytes = itemsize // 2 if split else itemsize
    filter_at = len(geometry.chains[0].radices) if geometry.convolves else 0
    exchanges = [
        (0, 0) if i + 1 == filter_at else _exchange_layout(writes, reads, slot_bytes, room)
        for i, (writes, reads) in enumerate(itertools.pairwise(passes))
    ]
    sizes = [pitch * p.chain.lines * slot_bytes for (pitch, _), p in zip(exchanges, passes[1:])]

    stage_pitch = 1
    if geometry.holds_lines:
        chain, (line, lane) = passes[-1].chain, passes[0 if stage_load else -1].seats()
        stage_pitch = min(
            _pitches(chain.length, chain.lanes, chain.lines, itemsize, room),
            key=lambda pitch: (bank_cycles(line * pitch + lane, itemsize), pitch),
        )
        sizes.append(stage_pitch * chain.lines * itemsize)
    constants = {
        "PASSES": len(passes),
        "RADIX": tuple(p.radix for p in passes),
        "RADICES_BEFORE": tuple(p.before for p in passes),
        "LENGTH": tuple(p.chain.length for p in passes),
        "PASS_LANES": tuple(p.chain.lanes for p in passes),
        "PASS_LINES": tuple(p.chain.lines for p in passes),
        "ACROSS": tuple(p.across for p in passes),
        "TWIDDLES_AT": tuple(p.twiddles_at for p in passes),
        "PITCH": tuple(pitch for pitch, _ in exchanges),
        "PAD": tuple(pad for _, pad in exchanges),
        "SPLIT": split,
        "FILTER_AT": filter_at,
        "ITEMS": geometry.items,
        "REGISTERS": geometry.values,
        "RESIDENT": geometry.resident,
        "STAGE_LOAD": stage_load,
        "STAGE_STORE": stage_store,
        "STAGE_PITCH": stage_pitch,
    }
    return constants, ceil_div(max(sizes, default=0), 16) * 16
