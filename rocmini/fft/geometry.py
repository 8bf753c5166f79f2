"""How one block computes its transforms: radices, threads, and the layout of LDS."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..runtime.banks import bank_cycles
from ..runtime.integers import ceil_div
from ..runtime.target import KIB, MAX_THREADS, Target

_REGISTER_BYTES = 128 * KIB  # the data that one block may hold: half of a register file
_SECTOR_BYTES = 32


class Access(NamedTuple):
    """Whether neighbouring threads take neighbouring lines (columns), when loading and storing."""

    load_across: bool = False
    store_across: bool = False


class Geometry(NamedTuple):
    radices: tuple[int, ...]
    lanes: int  # threads on one line
    lines: int  # transforms in one block
    split: bool = False  # exchange real and imaginary parts in turn, in half the LDS
    resident: int = 1  # blocks that should fit on a multiprocessor
    staged: bool = False  # rows too short to coalesce go through LDS on the way in and out
    prefetch: int = 0

    @property
    def threads(self) -> int:
        return self.lanes * self.lines

    @property
    def registers(self) -> int:
        """Complex values that a thread holds."""
        n = math.prod(self.radices)
        return max(ceil_div(n // radix, self.lanes) * radix for radix in self.radices)


def power_of_two_radices(n: int, largest: int) -> tuple[int, ...]:
    """The fewest radices of at most `largest`, as even as they can be, the larger first."""
    bits = n.bit_length() - 1
    passes = max(1, ceil_div(bits, largest.bit_length() - 1))
    return tuple(1 << ceil_div(bits - i, passes) for i in range(passes))


def longest_line(itemsize: int, access: Access, target: Target) -> int:
    """The longest transform that one block can do."""
    lines = _SECTOR_BYTES // itemsize if any(access) else 1
    return _capacity(target) // itemsize // lines


def _capacity(target: Target) -> int:
    # A split exchange takes half of the data's size, and padding a little more.
    return _REGISTER_BYTES if target.lds_bytes > 0.6 * _REGISTER_BYTES else _REGISTER_BYTES // 2


def choose_geometry(n: int, itemsize: int, access: Access, target: Target) -> Geometry:
    across = any(access)
    if across:
        largest = 32 if itemsize == 8 else 16
    else:
        largest = 4 if n <= 64 else 8 if n == 128 else 32 if itemsize == 8 and n >= 8192 else 16
    radices = power_of_two_radices(n, largest)
    lanes = n // max(radices)
    lines = max(1, (256 if n < 256 else 128) // lanes)
    if across:
        fitting = min(256 // itemsize, 64 * KIB // itemsize // n)
        lines = max(lines, fitting, min(64 // itemsize, _capacity(target) // itemsize // n))
    lines = min(lines, MAX_THREADS // lanes)
    size = lines * n * itemsize
    split = size * 1.15 > target.lds_bytes or (across and n >= 1024 and size >= 64 * KIB)
    staged = not all(access) and lanes * itemsize <= _SECTOR_BYTES and n > 2
    resident = max(1, 65536 // (lanes * lines) // max(64, max(radices) * itemsize // 2))
    return Geometry(radices, lanes, lines, split, resident, staged, _PREFETCH if size > 64 * KIB else 0)


_PREFETCH = 0


class LdsLayout(NamedTuple):
    pitch: int  # slots from one line to the next
    pads: tuple[int, ...]  # slots left free after each finished sub-transform, by exchange
    slot_bytes: int


@functools.cache
def lds_layout(geometry: Geometry, itemsize: int, access: Access) -> LdsLayout:
    """The padding with the fewest bank conflicts, found by trying it on one wave's accesses."""
    radices, n = geometry.radices, math.prod(geometry.radices)
    slot_bytes = itemsize // 2 if geometry.split else itemsize
    banks = 128 // slot_bytes
    threads = np.arange(min(32, geometry.threads))
    seats = {
        False: np.divmod(threads, geometry.lanes),
        True: np.divmod(threads, geometry.lines)[::-1],
    }
    middle = [any(access)] * max(0, len(radices) - 2)
    across = [access.load_across, *middle, access.store_across]

    def exchange_cycles(index: int, pitch: int, pad: int) -> int:
        before = math.prod(radices[:index])
        done = before * radices[index]
        line, lane = seats[across[index]]
        written = line * pitch + lane // before * (done + pad) + lane % before
        line, lane = seats[across[index + 1]]
        read = line * pitch + lane + lane // done * pad
        return bank_cycles(written, slot_bytes) + bank_cycles(read, slot_bytes)

    def layout_with(residue: int) -> tuple[int, int, tuple[int, ...]]:
        cycles, pads, longest = 0, [], n
        for index in range(len(radices) - 1):
            before = math.prod(radices[:index])
            done = before * radices[index]
            aligning = (before - done) % banks  # the next sub-transform starts in the next bank
            tried = [pad for pad in {0, 1, aligning} if pad * 4 <= done or pad == 0]
            cost, pad = min((exchange_cycles(index, banks * n + residue, p), p) for p in tried)
            cycles += cost
            pads.append(pad)
            longest = max(longest, n + n // done * pad)
        pitch = longest + (residue - longest) % banks
        if geometry.staged:
            line, lane = seats[False]
            cycles += 2 * bank_cycles(line * pitch + lane, slot_bytes)
        return cycles, pitch, tuple(pads)

    residues = {0, 1, 2, 4, 8, geometry.lanes, n | 1} if geometry.lines > 1 else {0}
    _, pitch, pads = min(map(layout_with, residues))
    return LdsLayout(pitch, pads, slot_bytes)


def default_radices(n: int, itemsize: int) -> tuple[int, ...]:
    """The radices of a contiguous row. Odd prime factors follow the powers of two."""
    twos = n & -n
    radices = list(power_of_two_radices(twos, 32 if itemsize == 8 and n >= 8192 else 16))
    rest = n // twos
    for prime in range(3, math.isqrt(rest) + 1, 2):
        while rest % prime == 0:
            radices.append(prime)
            rest //= prime
    return tuple(radix for radix in (*radices, rest) if radix > 1)
