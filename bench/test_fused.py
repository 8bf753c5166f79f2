"""Fused calls and the examples that use them, beside the same thing written in CuPy."""

import numpy as np
import pytest

import rocmini.fft
from docs.examples import beam_propagation, mri, swift_hohenberg

from .harness import one_pass, peer_fft, peer_module, random, sized, xp

FAMILY, OTHERS = "fused pipelines", "fused pipelines, other shapes"
FILTERS = [
    (FAMILY, (8192, 4096), "F", 1),
    (FAMILY, (32768, 2048), "f", 1),
    (FAMILY, (512, 256, 256), "F", 2),
    (FAMILY, (32, 1024, 1024), "F", 2),
    (FAMILY, (16, 2048, 2048), "f", 2),
    (OTHERS, (2**20, 32), "F", 1),
    (OTHERS, (33000, 1000), "F", 1),
    (OTHERS, (33000, 1009), "F", 1),
    (OTHERS, (2048, 16384), "F", 1),
    (OTHERS, (32, 2**20), "F", 1),
    (OTHERS, (64, 2**20), "f", 1),
    (OTHERS, (8192, 64, 64), "F", 2),
    (OTHERS, (2, 4096, 4096), "F", 2),
    (OTHERS, (4, 4096, 4096), "f", 2),
    (OTHERS, (32, 1080, 1920), "f", 2),
    (OTHERS, (16, 1024, 1024), "D", 2),
    (OTHERS, (2, 256, 256, 256), "F", 3),
]


def compare_fused(compare, family, case, x, ours, theirs):
    tolerance = 60 * np.finfo(x.dtype).eps
    compare(family, case, ours, theirs, tolerance=tolerance, floor=one_pass(x), calls=10)


@pytest.mark.crowded
@pytest.mark.parametrize(("family", "shape", "dtype", "rank"), FILTERS, ids=str)
def test_spectral_filter(compare, family, shape, dtype, rank):
    x, axes = random(sized(shape), dtype), tuple(range(-rank, 0))
    lengths, real = x.shape[-rank:], "r" if x.dtype.kind == "f" else ""
    name, options = ("fft", {}) if rank == 1 else ("fftn", {"axes": axes})
    forward, inverse = getattr(peer_fft, real + name), getattr(peer_fft, f"i{real}{name}")
    h = getattr(rocmini.fft, f"{real}fftn")(random(lengths, dtype), norm="ortho")
    compare_fused(
        compare,
        family,
        f"spectral_filter {x.shape} {x.dtype}, {rank}-D",
        x,
        lambda: rocmini.fft.spectral_filter(x, h, axes),
        lambda: inverse(forward(x, **options) * h, **options),
    )


@pytest.mark.parametrize(
    ("family", "shape"), [(FAMILY, (512, 256, 256)), (OTHERS, (512, 255, 255))], ids=str
)
def test_centered(compare, family, shape):
    x, axes = random(sized(shape), "F"), (-2, -1)
    compare_fused(
        compare,
        family,
        f"fft2 {x.shape} {x.dtype}, centered",
        x,
        lambda: rocmini.fft.fft2(x, norm="ortho", centered=True),
        lambda: peer_fft.fftshift(peer_fft.fft2(peer_fft.ifftshift(x, axes), norm="ortho"), axes),
    )


@pytest.mark.parametrize(
    ("family", "shape"), [(FAMILY, (512, 256, 256)), (OTHERS, (32, 1024, 1024))], ids=str
)
def test_pre_and_post(compare, family, shape):
    x = random(sized(shape), "F")
    pre, post = random((2, *x.shape[1:]), "F")
    compare_fused(
        compare,
        family,
        f"fft2 {x.shape} {x.dtype}, pre and post",
        x,
        lambda: rocmini.fft.fft2(x, norm="ortho", pre=pre, post=post),
        lambda: post * peer_fft.fft2(pre * x, norm="ortho"),
    )


@pytest.mark.parametrize(
    ("family", "shape", "kernel", "mode"),
    [
        (FAMILY, (4096, 4096), (63, 63), "same"),
        (OTHERS, (3000, 5000), (400, 300), "full"),
        (OTHERS, (256, 256, 256), (31, 31, 31), "valid"),
        (OTHERS, (10**7,), (1001,), "same"),
    ],
    ids=str,
)
def test_fftconvolve(compare, family, shape, kernel, mode):
    x, kernel = random(sized(shape), "f"), random(kernel, "f")
    compare_fused(
        compare,
        family,
        f"fftconvolve {x.shape} with {kernel.shape}, {mode}",
        x,
        lambda: rocmini.fft.fftconvolve(x, kernel, mode),
        lambda: peer_module("signal").fftconvolve(x, kernel, mode),
    )


def test_swift_hohenberg(compare):
    size, dt, r, steps = sized((2048, 2048))[0], 0.5, 0.3, 100
    start, damping = swift_hohenberg.setup(xp, size, dt)

    def plain():
        u = start
        for _ in range(steps):
            u = xp.fft.irfft2(xp.fft.rfft2((1 + dt * r - dt * u * u) * u) * damping)
        return u

    compare(
        "examples",
        f"Swift–Hohenberg, {size}², {steps} steps",
        lambda: swift_hohenberg.solve(start, damping, dt, steps, r),
        plain,
        tolerance=1e-3,  # the instability amplifies rounding
        calls=1,
    )


def test_beam_propagation(compare):
    size, steps = sized((2048, 2048))[0], 100
    beam, screens, propagator = beam_propagation.setup(xp, size)

    def plain():
        field = beam
        for step in range(steps):
            field = xp.fft.ifft2(xp.fft.fft2(screens[step % len(screens)] * field) * propagator)
        return xp.fft.fftshift(xp.fft.fft2(xp.fft.ifftshift(field), norm="ortho"))

    compare(
        "examples",
        f"beam propagation, {size}², {steps} steps",
        lambda: beam_propagation.propagate(beam, screens, propagator, steps)[1],
        plain,
        tolerance=1e-4,
        calls=1,
    )


def test_mri(compare):
    size, steps = sized((1024, 1024))[0], 30
    _, coils, mask, samples = mri.setup(xp, size)
    compare(
        "examples",
        f"MRI, {len(coils)} coils, {size}², {steps} steps",
        lambda: mri.reconstruct(xp, samples, coils, mask, steps),
        lambda: mri.reconstruct(xp, samples, coils, mask, steps, mri.descend.__wrapped__),
        tolerance=1e-3,
        calls=1,
    )
