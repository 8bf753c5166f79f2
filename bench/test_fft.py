import numpy as np
import pytest

from rocmini.fft import Plan

from .harness import one_pass, peer_fft, random, sized

CASES = [
    *(("fft", (2**25 // n, n), "complex64", (1,)) for n in (256, 4096, 16384, 2**20, 2**24)),
    *(("fft", (2**24 // n, n), "complex128", (1,)) for n in (4096, 2**20)),
    ("ifft", (32768, 1024), "complex64", (1,)),
    ("fft", (1024, 32768), "complex64", (0,)),
    ("fft", (8192, 64, 64), "complex64", (1, 2)),
    ("fft", (32, 1024, 1024), "complex64", (1, 2)),
    ("ifft", (32, 1024, 1024), "complex64", (1, 2)),
    ("fft", (256, 256, 256), "complex64", (0, 1, 2)),
]


@pytest.mark.parametrize(("name", "shape", "dtype", "axes"), CASES, ids=str)
def test_plan(compare, name, shape, dtype, axes):
    x = random(sized(shape), dtype)
    plan = Plan(x.shape, dtype, axes)
    ours, theirs = plan.forward if name == "fft" else plan.inverse, getattr(peer_fft, f"{name}n")
    compare(
        "FFT", f"{name} {x.shape} {dtype} {axes}", lambda: ours(x), lambda: theirs(x, axes=axes),
        tolerance=10 * np.finfo(dtype).eps, floor=one_pass(x),
    )
