"""The host's time for each kind of operation, recorded or launched by CuPy, on small arrays."""

import pytest

import rocmini

from .harness import ON_GPU, random, xp

pytestmark = pytest.mark.skipif(not ON_GPU, reason="nothing is recorded without a GPU")

OPERATIONS = """
    x * y; x * 2.5; 2.5 * x; x**2; xp.exp(x); xp.where(mask, x, y); y.__iadd__(x)
    xp.add(x, x, out=y); y.__setitem__(slice(1, None), x[1:]); y.fill(1); x.astype("d"); x.copy()
    xp.zeros(x.shape, "f"); x.sum(); x.max(axis=0); xp.vdot(x, y); xp.linalg.norm(x)
    xp.roll(x, 1, 0); xp.diff(x); xp.concatenate([x, y]); xp.pad(x, 1); xp.fft.rfft2(x)
    xp.full_like(x, 2); xp.ascontiguousarray(x.T)
"""


@pytest.mark.parametrize(
    "text", OPERATIONS.replace("\n", ";").strip("; ").split(";"), ids=str.strip
)
def test_a_hundred_operations(compare, text):
    x, y = (random((64, 64), "f") for _ in range(2))
    operation = eval(f"lambda: {text}", {"xp": xp, "x": x, "y": y, "mask": x > 0})

    def plain():
        for _ in range(100):
            operation()

    case = f"`{text.strip()}`"
    compare("recording", case, rocmini.fuse(plain), plain, tolerance=None, calls=10)
