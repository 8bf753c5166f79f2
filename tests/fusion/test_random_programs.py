"""Seeded programs give what they give on plain CuPy."""

import numpy as np
import pytest

import rocmini
from tests.third_party.fusion_checks import uncompiled

from .programs import Program, Writes, arguments
from .support import awake, compare

# Single precision may enter a program at any step, whatever the dtype of its results.
EPS = np.finfo("float32").eps


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(s, marks=pytest.mark.slow) for s in range(quick, slow))]


def switched():
    """cuFFT's inverse of a spectrum that no real signal has is undefined."""
    return rocmini.fft.patch_cupy()


@pytest.fixture(autouse=True)
def no_slack(cupy, monkeypatch):
    """Even small results then take over the memory of dead operands."""
    monkeypatch.setattr("rocmini.switch.fusing.buffers.SLACK", 0)


@pytest.mark.parametrize("seed", seeds(5, 300))
def test_elementwise_programs(cupy, seed):
    compare(cupy, Program(seed, 16, transforms=False), *arguments(seed), eps=EPS)


@pytest.mark.parametrize("seed", seeds(3, 300))
def test_programs_of_writes(cupy, seed):
    compare(cupy, Writes(seed, 14), *Writes.arguments(seed), is_exact=True)


@pytest.mark.parametrize("seed", seeds(3, 200))
def test_programs_with_transforms(cupy, cold, seed):
    compare(cupy, Program(seed, 8), *arguments(seed), eps=EPS, vendor=switched)


@pytest.mark.parametrize("seed", seeds(3, 100))
def test_programs_that_are_only_postponed(cupy, cold, seed):
    with uncompiled():
        compare(cupy, Writes(seed, 30), *Writes.arguments(seed), is_exact=True)
        compare(cupy, Program(seed, 8), *arguments(seed), eps=EPS, vendor=switched)


@pytest.mark.parametrize("seed", seeds(3, 100))
def test_programs_that_release_memory_before_they_are_hot(cupy, cold, monkeypatch, seed):
    monkeypatch.setattr("rocmini.switch.fusing.tape.NEGLIGIBLE", 0)
    compare(cupy, Writes(seed, 30), *Writes.arguments(seed), is_exact=True, fuse=awake())
    compare(cupy, Program(seed, 16), *arguments(seed), eps=EPS, vendor=switched, fuse=awake())


@pytest.mark.parametrize("seed", seeds(0, 20))
def test_programs_with_long_lines(cupy, seed):
    shapes = (2, 2**15), (2, 1009), (160, 300), (40000, 2)
    compare(cupy, Program(seed, 5), *arguments(seed, shapes), eps=EPS, vendor=switched)
