import numpy as np
import pytest

from .programs import Program, arguments
from .support import compare

# Single precision may enter a program at any step, whatever the dtype of its results.
EPS = np.finfo("float32").eps


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(s, marks=pytest.mark.slow) for s in range(quick, slow))]


@pytest.mark.parametrize("seed", seeds(6, 150))
def test_elementwise_programs(kernels, seed):
    compare(kernels, Program(seed, 14, transforms=False), *arguments(seed), eps=EPS)


@pytest.mark.parametrize("seed", seeds(4, 150))
def test_programs_with_transforms(kernels, seed):
    compare(kernels, Program(seed, 7), *arguments(seed), eps=EPS)


@pytest.mark.parametrize("seed", seeds(0, 20))
def test_programs_with_long_lines(kernels, seed):
    shapes = (2, 2**15), (2, 1009), (160, 300), (40000, 2)
    compare(kernels, Program(seed, 5), *arguments(seed, shapes), eps=EPS)
