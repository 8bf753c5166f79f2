"""Non-uniform FFTs, beside sigpy's and beside the padded FFT alone."""

import importlib

import numpy as np
import pytest

import rocmini
from docs.examples.radial_mri import spokes

from .harness import ON_GPU, random, xp

SIDE, SPOKES = (384, 300) if ON_GPU else (16, 9)


def plane(kind):
    radial = spokes(SPOKES, 2 * SIDE)
    uniform = np.random.default_rng(0).uniform(-np.pi, np.pi, radial.shape)
    return xp.asarray(radial if kind == "radial" else uniform, "f"), (16, SIDE, SIDE)


def volume():
    count, side = (10**7, 128) if ON_GPU else (500, 8)
    return np.pi * (2 * xp.random.default_rng(0).random((count, 3), "f") - 1), (1, side, side, side)


@pytest.mark.parametrize("way", ["forward", "adjoint"])
@pytest.mark.parametrize("kind", ["radial", "uniform"])
def test_against_sigpy(compare, kind, way):
    points, shape = plane(kind)
    plan, places = rocmini.nufft.Plan(points, shape[1:], eps=6e-3), points * (SIDE / (2 * np.pi))
    x = random(shape if way == "forward" else (16, len(points)), "F")

    def theirs():
        sigpy = importlib.import_module("sigpy")
        return sigpy.nufft(x, places) if way == "forward" else sigpy.nufft_adjoint(x, places, shape)

    compare(
        "nufft",
        f"{way}, {shape}, {len(points)} {kind} points",
        lambda: getattr(plan, way)(x),
        theirs,
        tolerance=2e-2,
        view=lambda result: result / xp.sqrt((abs(result) ** 2).mean()),  # sigpy's is unitary
    )


@pytest.mark.parametrize("way", ["forward", "adjoint", "normal", "planning"])
@pytest.mark.parametrize("kind", ["radial", "uniform", "volume"])
def test_against_the_fft(compare, kind, way):
    points, shape = volume() if kind == "volume" else plane(kind)
    plan = rocmini.nufft.Plan(points, shape[1:], eps=1e-5)
    f, c = random(shape, "F"), random((shape[0], len(points)), "F")
    jobs = {
        "forward": lambda: plan.forward(f),
        "adjoint": lambda: plan.adjoint(c),
        "normal": lambda: plan.normal(f),
        "planning": lambda: rocmini.nufft.Plan(points, shape[1:], eps=1e-5),
    }
    compare(
        "against the padded FFT",
        f"{way}, {shape}, {len(points)} {kind} points, 1e-5",
        jobs[way],
        lambda: rocmini.fft.fftn(f, plan._cells),
        tolerance=None,
        calls=3,
    )
