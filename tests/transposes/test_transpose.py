import numpy as np
import pytest

import rocmini
from rocmini.runtime.cards.target import TARGETS
from rocmini.runtime.layout import c_strides
from rocmini.transposes.planner import Problem, plan_transpose
from tests.support import COMPLEX, assert_close, assert_same_bits, random, random_view


def random_bits(rng, shape, dtype):
    """Every bit pattern: NaN payloads and denormals too."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return rng.integers(0, 256, size, np.uint8).view(dtype).reshape(shape)


def check(where, a, axes=None):
    result = rocmini.transpose(where.put(a), axes)
    assert result.flags.c_contiguous
    assert_same_bits(where.get(result), a.transpose(axes))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(256, 384), (261, 131), (260, 392), (6016, 3), (3, 6007)])
def test_matrices(where, rng, shape, dtype):
    check(where, random_bits(rng, shape, dtype))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((12, 70, 40), (1, 2, 0)),
        ((12, 70, 40), (2, 0, 1)),
        ((5, 70, 90), (0, -1, -2)),
        ((70, 90, 3), (1, 0, 2)),
        ((70, 90, 2), (1, 0, 2)),
        ((9, 7, 260), (1, 0, 2)),
        ((999, 5, 7), (0, 2, 1)),
        ((9000,), None),
        ((), None),
        ((1, 1), None),
        ((0, 3), None),
        ((2,) * 15, None),
    ],
)
def test_schemes(where, rng, shape, axes):
    check(where, random_bits(rng, shape, "float32"), axes)


@pytest.mark.parametrize("seed", range(12))
def test_random_views(where, seed):
    rng = np.random.default_rng(seed)
    rank = rng.integers(2, 6)
    shape = rng.integers(1, 2 * round(20000 ** (1 / rank)), rank)
    dtype = rng.choice(["bool", "int16", "float32", "int64", "complex128"])
    a, axes = random_view(rng, shape, dtype), tuple(rng.permutation(rank))
    out = where.put(random_view(rng, [shape[axis] for axis in axes], dtype))
    assert rocmini.transpose(where.put(a), axes, out=out) is out
    assert_same_bits(where.get(out), a.transpose(axes))


def test_broadcast_and_misaligned_inputs(where, rng):
    check(where, np.broadcast_to(random(rng, 384, "float32"), (256, 384)))
    check(
        where, random_bits(rng, 2 * 256 * 384 + 1, "float32")[1:].view("complex64").reshape(256, -1)
    )


def test_out_leaves_its_gaps_alone(where, rng):
    a, base = random(rng, (64, 60), "uint8"), where.put(np.full((60, 72), 255, np.uint8))
    rocmini.transpose(where.put(a), out=base[:, 4:68])
    expected = np.pad(a.T, [(0, 0), (4, 4)], constant_values=255)
    assert_same_bits(where.get(base), expected)


def test_lists():
    assert rocmini.transpose([[1, 2, 3], [4, 5, 6]]).tolist() == [[1, 4], [2, 5], [3, 6]]


def test_only_ragged_shapes_check_edges():
    def kernel(*shape):
        return plan_transpose(
            Problem(shape, (c_strides(shape[::-1])[::-1], c_strides(shape)), 4), TARGETS["gfx942"]
        ).kernel

    assert dict(kernel(1024, 2048).constants)["RAGGED_AXES"] == 0
    assert dict(kernel(1001, 2047).constants)["RAGGED_AXES"] == 2
    assert kernel(1024, 2048) == kernel(4096, 512)


def test_too_many_axes(kernels):
    with pytest.raises(ValueError, match="17 axes that cannot be merged; the limit is 16"):
        rocmini.transpose(kernels.put(np.zeros((2,) * 17, np.uint8)))


def twiddled(a, n, inverse):
    rows, columns = a.shape[-2:]
    turns = (np.outer(np.arange(rows), np.arange(columns)) % n).astype(np.longdouble) / n
    angle = 8 * np.arctan(np.longdouble(1)) * turns
    return (a * np.exp(1j * angle if inverse else -1j * angle)).swapaxes(-1, -2)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(
    ("shape", "n"),
    [
        ((128, 192), None),
        ((128, 192), 300),
        ((3, 70, 131), None),
        ((3, 70, 131), 2**32),
        ((3, 70, 131), 1),
        ((3, 70, 131), 7),
        ((50, 4, 8), None),
        ((70001, 3), None),
        ((2, 1, 9), None),
    ],
)
def test_twiddle(where, rng, shape, n, dtype):
    a = random(rng, shape, dtype)
    for inverse in (False, True):
        result = where.get(rocmini.transpose_twiddle(where.put(a), n, inverse=inverse))
        assert result.dtype == dtype
        assert_close(result, twiddled(a, n or shape[-1] * shape[-2], inverse), 2)


@pytest.mark.parametrize("seed", range(3))
def test_twiddle_on_views(where, seed):
    rng = np.random.default_rng(seed)
    a = random_view(rng, (2, 3, 45, 77), "complex64")
    out = where.put(random_view(rng, (2, 3, 77, 45), "complex64"))
    rocmini.transpose_twiddle(where.put(a), 1000, out=out)
    assert_close(where.get(out), twiddled(a, 1000, False), 2)


@pytest.mark.parametrize("function", [rocmini.transpose, rocmini.transpose_twiddle])
def test_bad_out_is_not_written(where, function):
    base = where.put(np.arange(32, dtype="complex64").reshape(8, 4))
    a = base[:4]
    bad = [
        (a, ValueError, "out overlaps a"),
        (base[3:7], ValueError, "out overlaps a"),
        (base[4:].reshape(2, 8), ValueError, r"out has shape \(2, 8\)"),
        (base[4:].view("float64"), TypeError, "out has dtype float64"),
        (where.put(np.broadcast_to(np.zeros(4, "complex64"), (4, 4))), ValueError, "itself"),
        ([[0] * 4] * 4, TypeError, "out is written"),
    ]
    for out, error, message in bad:
        with pytest.raises(error, match=message):
            function(a, out=out)
    assert where.get(base).ravel().tolist() == list(range(32))


def test_interleaved_out_is_no_overlap(where, rng):
    values = random(rng, (4, 8), "float32")
    base = where.put(values)
    rocmini.transpose(base[:, ::2], out=base[:, 1::2])
    assert_same_bits(where.get(base)[:, 1::2], values[:, ::2].T)


def test_bad_arguments(where):
    a = where.put(np.zeros((2, 3), "complex64"))
    for axes in [(0, 0), (0,), (0, 2)]:
        with pytest.raises(ValueError, match="axes"):
            rocmini.transpose(a, axes)
    for n in (0, 2**32 + 1):
        with pytest.raises(ValueError, match=r"n must be from 1 to 2\*\*32"):
            rocmini.transpose_twiddle(a, n)
    with pytest.raises(TypeError, match="n must be an integer"):
        rocmini.transpose_twiddle(a, 6.0)
    with pytest.raises(TypeError, match="complex64 or complex128; got float32"):
        rocmini.transpose_twiddle(a.real)
    with pytest.raises(ValueError, match="at least 2 dimensions"):
        rocmini.transpose_twiddle(a[0])
    with pytest.raises(TypeError, match="numeric or bool"):
        rocmini.transpose(np.array([["a"]]))
