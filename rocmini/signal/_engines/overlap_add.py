"""From the spectra of frames back to a signal, a slab of frames at a time."""

import functools
import math

import numpy as np

from rocmini import fft
from rocmini.runtime.arrays import check_size
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.integers import ceil_div
from rocmini.runtime.spec import Kernel

from .windows import Window

_THREADS, _ITEMS = 256, 4
_SMALLEST_SLAB = 2**24  # bytes; launches would cost more than smaller ones save
_LONGEST_SLAB = 2**30  # positions, which the kernel counts in 32 bits


@functools.cache
def overlap_add_kernel(dtype: np.dtype) -> Kernel:
    return Kernel.of(
        f"overlap_add_{dtype.name}",
        "signal/_engines/kernels/overlap_add.cu",
        threads=_THREADS,
        ITEMS=_ITEMS,
        Value=dtype,
        Weight=np.finfo(dtype).dtype,
    )


@functools.lru_cache(64)
def covers_everything(window: Window, hop: int, frames: int, margin: int) -> bool:
    """SciPy's NOLA condition. Past a few frames, more of them only repeat the middle."""
    frames, squares = min(frames, 2 * ceil_div(window.width, hop) + 1), window.values() ** 2
    if hop > window.width and frames > 1:
        return False
    norm = np.zeros(window.width + (frames - 1) * hop)
    for frame in range(frames):
        norm[frame * hop : frame * hop + window.width] += squares
    return bool((norm[margin : len(norm) - margin] > 1e-10).all())


def overlap_added(
    place: Executor,
    bins: Array,
    window: Window,
    hop: int,
    nfft: int,
    is_onesided: bool,
    margin: int,
    scale: float,
) -> Array:
    """`bins` is complex, and has its frames and then its bins last. `margin` is cut at each end."""
    (*batch, frames, _), width = bins.shape, window.width
    dtype = np.dtype(bins.dtype.char.lower()) if is_onesided else bins.dtype
    rows, length = math.prod(batch), max(0, width + (frames - 1) * hop - 2 * margin)
    check_size("the result", (*batch, length))
    if max(width, hop) > _LONGEST_SLAB:
        raise ValueError(f"nperseg and the hop have a limit of 2**30; got {width} and {hop}")
    if not frames * rows:
        return place.xp.zeros((*batch, length), dtype)
    out, table = place.empty((*batch, length), dtype), window.table(place, dtype)
    # A slab's frames, and their transposed spectra, stay within the size of the result.
    fitting = max(out.nbytes // 2, _SMALLEST_SLAB) // (rows * nfft * dtype.itemsize)
    step = min(max(fitting, 4 * ceil_div(width, hop)) * hop, _LONGEST_SLAB)
    for first in range(0, length, step):
        count, start = min(step, length - first), first + margin
        low = min(max(0, (start - width) // hop + 1), frames - 1)
        part = bins[..., low : max(low + 1, ceil_div(start + count, hop)), :]
        slab = place.empty((*part.shape[:-1], nfft), dtype)
        (fft.irfft if is_onesided else fft.ifft)(part, nfft, out=slab)
        sizes = part.shape[-2], nfft, width, hop, start - low * hop, count, length
        blocks = rows * ceil_div(count, _THREADS * _ITEMS)
        arrays = slab, table, out[..., first:]
        place.launch(overlap_add_kernel(dtype), blocks, *arrays, *sizes, dtype.type(scale))
    return out
