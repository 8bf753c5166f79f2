import contextlib
from unittest import mock

import numpy as np

import rocmini
from rocmini.fusion.engine import Tree
from tests.fft.vendor import plain_cupy, strides_of
from tests.support import Where
from tests.third_party.fusion_checks import poisoned

GPU = Where("gpu")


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


def assert_identical(result, expected, label=""):
    """The same bits, but for those of a NaN."""
    result, expected = on_host(result), on_host(expected)
    for part in (np.real, np.imag):
        np.testing.assert_array_equal(part(result), part(expected), label, strict=True)
        signs = [np.signbit(part(x)) & ~np.isnan(part(x)) for x in (result, expected)]
        np.testing.assert_array_equal(*signs, label)


@contextlib.contextmanager
def awake():
    """Automatic fusion records everything, and has seen none of it before."""
    from rocmini.switch.fusing import sessions, sites

    with (
        mock.patch.object(sessions.TAPE, "tree", Tree()),
        mock.patch.object(sessions, "_MOST_LOSS", 10**9),
        mock.patch.object(sites.Site, "note", lambda *_: None),
        mock.patch.object(sessions.TAPE, "sites", sites.Sites()),
        rocmini.patch_cupy(),
    ):
        sessions.wake()
        yield


def compare(
    cupy, function, *arrays, eps=None, is_exact=False, vendor=plain_cupy, fuse=rocmini.fuse
):
    """Runs `function(cupy, *arrays)` plain and fused. Gives the names of the fused launches."""
    plain, given = ([GPU.put(array) for array in arrays] for _ in range(2))
    with vendor() if vendor else contextlib.nullcontext():
        expected = function(cupy, *plain)
    with rocmini.profile() as seen, poisoned():
        results = fuse(function)(cupy, *given)
    results, expected = ((r if type(r) is tuple else (r,)) for r in (results, expected))
    for result, wanted in zip((*results, *given), (*expected, *plain), strict=True):
        assert type(result) is cupy.ndarray
        assert strides_of(result) == strides_of(wanted)
        assert_identical(result, wanted) if is_exact else assert_alike(result, wanted, eps)
    return [launch.name for launch in seen.launches]
