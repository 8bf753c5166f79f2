"""The array library, the clock and the data that benchmarks use. Without a GPU sizes shrink."""

import functools
import importlib
import statistics
import time

import numpy as np

from rocmini.runtime.dispatch import why_no_gpu

ON_GPU = why_no_gpu() is None
if ON_GPU:
    import cupy as xp
    import cupyx.scipy.fft as peer_fft
    import cupyx.scipy.sparse as peer_sparse
else:
    import scipy.fft as peer_fft
    import scipy.sparse as peer_sparse

    xp = np

__all__ = ["peer_fft", "peer_sparse"]


@functools.cache
def peer_module(name):
    """Call it inside the peer's job, where a failed import does no harm."""
    return importlib.import_module(f"cupyx.scipy.{name}" if ON_GPU else f"scipy.{name}")


class Clock:
    """Seconds, read from events on the GPU."""

    __name__ = "events" if ON_GPU else "perf_counter"

    def __init__(self):
        self.seconds, self.last = 0.0, None

    def __call__(self):
        if not ON_GPU:
            return time.perf_counter()
        event = xp.cuda.Event()
        event.record()
        event.synchronize()
        if self.last is not None:
            self.seconds += xp.cuda.get_elapsed_time(self.last, event) / 1e3
        self.last = event
        return self.seconds

    def median(self, job, calls=20, rounds=5):
        job()
        runs = []
        for _ in range(rounds):
            start = self()
            for _ in range(calls):
                job()
            runs.append((self() - start) / calls)
        return statistics.median(runs)


def sized(shape):
    """The shape itself on a GPU; else halved along its longest axis until it is small."""
    shape = list(shape)
    while not ON_GPU and np.prod(shape) > 2**16:
        shape[np.argmax(shape)] //= 2
    return tuple(shape)


def random(shape, dtype):
    dtype, rng = np.dtype(dtype), xp.random.default_rng(0)
    if dtype.kind == "c":  # copied, because CuPy would copy a view in each of its FFTs
        return random((*shape, 2), dtype.char.lower()).view(dtype).reshape(shape).copy()
    if dtype.kind == "f":
        return rng.standard_normal(shape, dtype=dtype)
    return (rng.random(shape, dtype="float32") * 250).astype(dtype)


def on_host(array):
    return array.get() if ON_GPU else array


def distinct(keys):
    """Sorted on the host, since CuPy's sorts are not built for every Radeon."""
    keys = np.sort(on_host(keys))
    return xp.asarray(keys[np.diff(keys, prepend=-1) != 0])


def one_pass(array):
    """A job that copies the array. `array.copy()` is no floor: CuPy runs a slower kernel for it."""
    target = xp.empty_like(array)
    return lambda: xp.copyto(target, array)


def relative_error(result, expected):
    result, expected = xp.asarray(result), xp.asarray(expected)
    assert result.shape == expected.shape
    if xp.array_equal(result, expected):
        return 0
    return float(xp.sqrt((abs(result - expected) ** 2).sum() / (abs(expected) ** 2).sum()))


def peak_bytes(job):
    """Of CuPy's pool, over what is in use already."""
    pool = xp.get_default_memory_pool()
    start = peak = pool.used_bytes()

    def allocate(size):
        nonlocal peak
        memory = pool.malloc(size)
        peak = max(peak, pool.used_bytes())
        return memory

    with xp.cuda.using_allocator(allocate):
        job()
    return peak - start
