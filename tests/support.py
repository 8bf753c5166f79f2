"""Helpers that let one test run in every place."""

import numpy as np
from numpy.lib.array_utils import byte_bounds

from rocmini.runtime.dispatch import gpu_module

FLOATING = ["float32", "float64", "complex64", "complex128"]
COMPLEX = FLOATING[2:]


class Where:
    def __init__(self, name):
        self.name = name
        self.on_gpu = name == "gpu"
        self.device = "cpu" if name == "host" else "gpu"

    def put(self, array):
        """A copy with the same strides and alignment, so that a view stays such a view."""
        array = np.asarray(array)
        low, high = byte_bounds(array) if array.size else (array.ctypes.data,) * 2
        low -= low % 16
        offset, memory = array.ctypes.data - low, np.zeros(max(1, high - low), np.uint8)
        copy = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
        copy[...] = array
        if not self.on_gpu:
            return copy
        import cupy

        # Through `data` and the constructor, the memory would count as exported.
        pointer = gpu_module().pointer_of(cupy.asarray(memory))
        return gpu_module().array_at(pointer + offset, array.shape, array.dtype, copy.strides)

    def get(self, array):
        """As NumPy, after checking that the result is in the right place."""
        assert isinstance(array, np.ndarray) != self.on_gpu, type(array)
        return array.get() if self.on_gpu else array


def random(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return rng.integers(0, 2 if dtype.kind == "b" else 10, shape).astype(dtype)
    values = rng.standard_normal(shape)
    return np.asarray(
        values + 1j * rng.standard_normal(shape) if dtype.kind == "c" else values, dtype
    )


def random_view(rng, shape, dtype):
    """A view with its axes in any order, and with steps, offsets and reversals."""
    order = rng.permutation(len(shape))
    steps = rng.choice([1, 1, 1, 2, -1], len(shape))
    offsets = rng.integers(0, 2, len(shape))
    lengths = [shape[axis] for axis in order]
    base = random(rng, [n * abs(s) + o for n, s, o in zip(lengths, steps, offsets)], dtype)
    view = base[(*(slice(o, None) for o in offsets), ...)]
    return view[(*(slice(None, None, s) for s in steps), ...)].transpose(np.argsort(order))


def relative_error(result, expected):
    assert result.shape == expected.shape
    scale = np.linalg.norm(expected.ravel())
    return float(np.linalg.norm((result - expected).ravel()) / (scale or 1))


def assert_close(result, expected, eps_multiples):
    """In relative L2 error. NaN never passes."""
    error, bound = relative_error(result, expected), eps_multiples * np.finfo(result.dtype).eps
    assert error <= bound, f"relative error {error:.3g} is over {bound:.3g}"


def assert_same_bits(result, expected):
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert result.tobytes() == expected.tobytes()


def widened(array):
    """In the next wider precision, for references."""
    wider = {"f": "d", "F": "D", "d": "g", "D": "G"}
    return array.astype(wider.get(array.dtype.char, "g"))
