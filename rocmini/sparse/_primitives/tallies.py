"""Facts about a whole array of integers or flags, as Python numbers. Each waits for the device.

On ROCm, CuPy's own `sum`, `max` and `any` read a whole array with a single block. Here many blocks
make the first pass, and the host makes the second. `segments.reduced` leaves its result on the
device, and takes floats too.
"""

import functools

import numpy as np

from rocmini.runtime.declarations import I64, U8, U64, Repeated, Struct
from rocmini.runtime.executor import Array, Executor, Place
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel

_THREADS = 256
_BLOCKS_PER_UNIT = 4


@functools.cache
def _tally_struct(value: np.dtype) -> Struct:
    wide = U64 if value == U64 else I64
    return Struct.of("Tally", least=wide, largest=wide, total=wide, first=I64)


@functools.cache
def plan_tally(value: np.dtype, wave: int) -> Kernel:
    return Kernel.of(
        f"tally_{value.name}",
        "sparse/_primitives/kernels/tally.cu",
        threads=_THREADS,
        lds=Struct.of("Tallies", by_wave=Repeated(_tally_struct(value), _THREADS // wave)),
        WAVE=wave,
        Value=value,
    )


def _tallies(executor: Executor, values: Array) -> np.ndarray:
    """On the host, a `Tally` for each block."""
    values, target = executor.xp.ascontiguousarray(values), executor.target
    blocks = min(ceil_div(values.size, 8 * _THREADS), _BLOCKS_PER_UNIT * target.compute_units)
    record = _tally_struct(values.dtype).dtype
    tallies = executor.empty(blocks * record.itemsize, U8)
    executor.launch(plan_tally(values.dtype, target.wave), blocks, values, values.size, tallies)
    return executor.download(tallies).view(record)


def extremes(place: Place, values: Array) -> tuple[int, int]:
    """The least and the largest. There must be one."""
    if not isinstance(place, Executor):
        return int(values.min()), int(values.max())
    tallies = _tallies(place, values)
    return int(tallies["least"].min()), int(tallies["largest"].max())


def total(place: Place, values: Array) -> int:
    if not values.size:
        return 0
    return int((_tallies(place, values)["total"] if isinstance(place, Executor) else values).sum())


def first_true(place: Place, flags: Array) -> int | None:
    """Its position in C order, if there is one."""
    if not flags.size:
        return None
    if not isinstance(place, Executor):
        return first if flags.flat[first := int(flags.argmax())] else None
    first = int(_tallies(place, flags)["first"].min())
    return first if first < flags.size else None


def any_true(place: Place, flags: Array) -> bool:
    return first_true(place, flags) is not None
