import numpy as np

import rocmini


def library(where):
    if not where.on_gpu:
        return np
    import cupy

    return cupy


def on_host(value):
    return np.asarray(value.get() if hasattr(value, "get") else value)


def assert_alike(result, expected, eps=None):
    """The same NaNs, infinities and integers, and the rest within rounding of the largest item."""
    result, expected = on_host(result), on_host(expected)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "biu":
        return np.testing.assert_array_equal(result, expected)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.isfinite(result), finite)
    if expected.dtype.kind == "f":
        np.testing.assert_array_equal(result[~finite], expected[~finite])
    bound = 100 * (eps or np.finfo(expected.dtype).eps) * np.abs(expected[finite]).max(initial=0)
    np.testing.assert_allclose(result[finite], expected[finite], rtol=0, atol=bound)


def compare(where, function, *arrays, eps=None):
    """Runs `function(xp, *arrays)` in NumPy and fused. Gives the names of the launches."""
    plain, given = [array.copy() for array in arrays], [where.put(array) for array in arrays]
    xp = library(where)
    with np.errstate(all="ignore"):
        expected = function(np, *plain)
        with rocmini.profile() as seen:
            results = rocmini.fuse(function)(xp, *given)
    results, expected = ((r if type(r) is tuple else (r,)) for r in (results, expected))
    for result, wanted in zip((*results, *given), (*expected, *plain), strict=True):
        assert type(result) is (xp.ndarray if where.on_gpu else type(wanted))
        assert_alike(result, wanted, eps)
    return [launch.name for launch in seen.launches]
