"""Estimates of the time of a solve with SuperLU's factors, by each method."""

from typing import NamedTuple

from rocmini.runtime.integers import ceil_div

from .band_products import MAX_COLUMNS


class Size(NamedTuple):
    """Of both factors."""

    rows: int
    entries: int
    itemsize: int

    @property
    def entry_bytes(self) -> int:
        return self.itemsize + 4  # with its index


class Work(NamedTuple):
    """Of a staged solve, for one group of columns."""

    launches: int
    entries: int


class Costs(NamedTuple):
    """In seconds. Each estimate is linear in them, which `bench/factor_costs.py` relies on."""

    host_call: float
    host_row: float  # for each column
    host_byte: float
    host_column_byte: float
    staged_launch: float
    staged_column_byte: float
    level_call: float
    level_trip: float
    level_column_byte: float
    analysis_call: float
    analysis_row: float
    analysis_byte: float

    def on_host(self, size: Size, columns: int) -> float:
        """With the copies from and to the GPU."""
        a_byte = self.host_byte + columns * self.host_column_byte
        values = size.entries * size.itemsize
        return self.host_call + columns * size.rows * self.host_row + values * a_byte

    def staged(self, size: Size, work: Work, columns: int) -> float:
        launches = ceil_div(columns, MAX_COLUMNS) * work.launches
        read = columns * work.entries * size.entry_bytes
        return launches * self.staged_launch + read * self.staged_column_byte

    def by_levels(self, size: Size, trips: int, columns: int, compute_units: int) -> float:
        """Each column takes a block of its own."""
        waiting = trips * ceil_div(columns, compute_units) * self.level_trip
        read = columns * size.entries * size.entry_bytes
        return self.level_call + waiting + read * self.level_column_byte

    def analysis(self, size: Size) -> float:
        read = size.entries * size.entry_bytes
        return self.analysis_call + size.rows * self.analysis_row + read * self.analysis_byte


# By `python -m bench.factor_costs`, on an H200.
FITTED = Costs(
    host_call=6.2e-5,
    host_row=2.6e-8,
    host_byte=1.4e-10,
    host_column_byte=8.7e-11,
    staged_launch=9.4e-6,
    staged_column_byte=2.6e-13,
    level_call=8.2e-5,
    level_trip=1e-6,
    level_column_byte=4.9e-12,
    analysis_call=6.7e-3,
    analysis_row=2.9e-7,
    analysis_byte=7e-10,
)
