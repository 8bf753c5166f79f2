"""How programs are cut into kernels."""

import numpy as np
import pytest
import scipy.fft

import rocmini
from bench import loops
from rocmini.runtime.cards.target import TARGETS
from tests.support import random

from .support import assert_alike, compare
from .tracing import steps_of

ALL = loops.LOOPS + loops.OTHER_LOOPS
OTHERS = {loop.__name__: (loop, arguments) for loop, arguments in ALL[2:]}


@pytest.mark.parametrize("name", OTHERS)
def test_loops(cupy, rng, name):
    loop, arguments = OTHERS[name]
    arrays = [random(rng, loops.shrunk(shape, 32), dtype) for shape, dtype in arguments]
    assert compare(cupy, loop, *arrays, vendor=rocmini.fft.patch_cupy)


@pytest.mark.parametrize(
    ("case", "count"), [*enumerate([3, 3, 3, 3, 6, 5, 10, 2, 4, 4, 1, 3, 2, 24, 1])]
)
def test_kernels_at_full_size(case, count):
    assert len(steps_of(*ALL[case], TARGETS["sm_90"])) == count


def test_numbers_and_values_compile_nothing(cupy, rng):
    @rocmini.fuse
    def step(x, dt, exponent):
        return cupy.fft.fft(x**exponent * dt) + dt

    step(cupy.asarray(random(rng, 16, "f")), 0.5, 1)
    x = random(rng, 16, "f")
    with rocmini.profile() as seen:
        result = step(cupy.asarray(x), 0.125, 3)
    assert (len(seen.compiles), len(seen.launches)) == (0, 1)
    assert_alike(result, (np.fft.fft(x**3 * 0.125) + 0.125).astype("F"))


def test_a_long_expression_splits(cupy, rng):
    def series(xp, x, terms):
        for _ in range(10):
            for term in terms:
                x = x * 0.5 + term
        return x

    launches = compare(cupy, series, random(rng, 50, "f"), random(rng, (12, 50), "f"))
    assert 2 <= len(launches) <= 30


def test_a_step_in_place_takes_no_more_kernels(cupy, rng):
    def step(xp, u, k):
        u[...] = xp.fft.ifft(xp.fft.fft(u) * k)
        u += 0.1 * xp.fft.ifft(xp.fft.fft(u) * k)
        f = xp.fft.fft(u)
        f *= k
        f[abs(k) < 0.5] = 0
        return xp.fft.ifft(f)

    assert len(compare(cupy, step, random(rng, (3, 32), "F"), random(rng, (3, 32), "F"))) == 3


def test_a_number_in_a_slice_breaks_no_filter(cupy, rng):
    def dealiased(xp, u):
        spectrum = xp.fft.rfft(u)
        spectrum[..., 5:] = 0
        spectrum[1, -8::-2] = 2j
        return xp.fft.irfft(spectrum)

    assert len(compare(cupy, dealiased, random(rng, (3, 20), "f"))) == 1


@pytest.mark.parametrize("shape", [(16, 16), (4, 6, 8)], ids=str)
def test_a_spectrum_that_is_kept_between_short_transforms(cupy, rng, shape):
    def work(xp, x):
        spectrum = xp.fft.rfftn(x)
        return spectrum, xp.fft.irfftn(spectrum * 2)

    compare(cupy, work, random(rng, shape, "d"))


def test_a_shift_beside_a_slice(cupy, rng):
    def work(xp, a, b):
        fft = xp.fft
        filtered = fft.ifft(fft.fft(a) * fft.ifftshift(a) * (b * b)[:8])
        return fft.fft(fft.ifftshift(a) * b.real[2:10]), filtered, xp.roll((b * 2)[3:9] + 1, 2)

    compare(cupy, work, random(rng, 8, "F"), random(rng, 32, "F"))


def test_an_array_that_is_copied_and_assigned(cupy, rng):
    def work(xp, u, out):
        old = u.copy()
        out[...] = u
        return old, old * 2

    compare(cupy, work, random(rng, 8, "f"), random(rng, 8, "f"))


@pytest.mark.parametrize(
    "shape", [(3, 20), pytest.param((2, 2**15), marks=pytest.mark.slow)], ids=str
)
def test_our_own_transforms(cupy, rng, shape):
    def work(x, w):
        fft, plan = rocmini.fft, rocmini.fft.Plan(shape, "F", -1)
        centred = fft.fft(x + 1, pre=w, centered=True)
        back = plan.inverse(fft.ifftshift(centred, -1), post=2)
        return back, fft.dct(abs(x)) * w, fft.idst(x, 4) * w, fft.spectral_filter(x * w, w, -1) - x

    x, w = random(rng, shape, "F"), random(rng, shape[-1], "f")
    for result, expected in zip(rocmini.fuse(work)(cupy.asarray(x), cupy.asarray(w)), work(x, w)):
        assert_alike(result, expected)


def test_cupyx_transforms(cupy, rng):
    import cupyx.scipy.fft

    def work(fft, x):
        real = fft.idctn(fft.dctn(x + 1, norm="ortho") * x, 3) + fft.dst(x, 3, 20)[:, :12]
        return (
            fft.irfft2(fft.rfft2(real) * 2),
            fft.hfft(fft.ihfft(x)),
            fft.fft(x + 0j, overwrite_x=True),
        )

    x = random(rng, (6, 12), "f")
    for result, expected in zip(
        rocmini.fuse(work)(cupyx.scipy.fft, cupy.asarray(x)), work(scipy.fft, x)
    ):
        assert_alike(result, expected)


def test_asarray_and_shifts_break_nothing(cupy):
    def work(xp, x):
        return xp.fft.fftshift(xp.asarray(xp.asarray(x * 2), "f") + xp.asarray(x))

    assert compare(cupy, work, np.arange(3.0)) == ["fused_map"]


def test_the_switch_changes_no_kernel(cupy, rng):
    u, step = cupy.asarray(random(rng, (16, 16), "F")), rocmini.fuse(loops.split_step)
    with rocmini.patch_cupy():
        switched = step.explain(cupy, u, u)
    assert switched == step.explain(cupy, u, u)


ONE_KERNEL = {
    "writes": "x.__iadd__(y).__imul__(2)",
    "out": "xp.add(xp.multiply(x, y, out=xp.empty_like(x)), 1, out=y)",
    "slices": "(x * 2).__setitem__(slice(1, None), y[:-1] + 1) or x + 1",
    "reshape": "(x * y).reshape(4, -1).ravel() + 1",
    "zeros": "xp.zeros(x.shape, 'f') + xp.ones_like(x) * xp.full(x.shape, 2, 'f') + y",
    "pad": "xp.pad(x * 2, 1, constant_values=3) + 1",
    "pad with zeros": "xp.pad(x * 2, [(0, 2), (1, 0)]) + xp.ones((1, 1), 'f')",
    "concatenate": "xp.concatenate([x + 1, y, x], 1) * 2",
    "stack": "xp.stack([x, y * 2]) + 1",
    "diff": "xp.diff(x * y, axis=0) + 1",
    "max": "abs(x - y).max()",
    "any": "(x > y).any(0)",
    "vdot": "xp.vdot(x + 1, y)",
    "dot": "(x[0] * 2).dot(y[1])",
    "nan_to_num": "xp.nan_to_num(x / y)",
}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_what_takes_one_kernel(cupy, rng, name):
    work = eval(f"lambda xp, x, y: {ONE_KERNEL[name]}")
    assert len(compare(cupy, work, *random(rng, (2, 6, 10), "f"))) == 1


def test_a_norm_stores_no_squares(cupy, rng):
    launches = compare(cupy, lambda xp, z: xp.linalg.norm(z + 1), random(rng, (6, 10), "F"))
    assert launches == ["fused_sum", "fused_map"]
