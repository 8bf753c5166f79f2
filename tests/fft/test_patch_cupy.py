import inspect
import pickle

import numpy as np
import pytest
import scipy.fft

import rocmini
from rocmini.runtime.dispatch import why_no_gpu
from tests.support import assert_close, random

NUMPY_NAMES = [
    *(f"{kind}fft{rank}" for kind in ("", "i", "r", "ir") for rank in ("", "2", "n")),
    *("hfft", "ihfft"),
]


@pytest.fixture
def peer(cupy):
    import cupyx.scipy.fft

    return cupyx.scipy.fft


def planned():
    info = rocmini.fft.cache_info()
    return info.hits + info.misses


@pytest.mark.parametrize("name", NUMPY_NAMES)
def test_numpy_names(cupy, rng, name):
    x, original = random(rng, (8, 8), "float32"), getattr(cupy.fft, name)
    with rocmini.fft.patch_cupy():
        before, ours = planned(), getattr(cupy.fft, name)
        result = ours(a=cupy.asarray(x), norm="ortho").get()
        assert planned() > before
        assert inspect.signature(ours, follow_wrapped=False).parameters.keys() == (
            inspect.signature(original).parameters.keys()
        )
    assert getattr(cupy.fft, name) is original
    assert result.dtype == getattr(np.fft, name)(x).dtype
    assert_close(result, getattr(np.fft, name)(x.astype(float), norm="ortho"), 5)


def test_what_cupy_takes_and_scipy_does_not(cupy, rng):
    z = random(rng, (8, 8), "complex128")
    given = cupy.asarray(z)
    with rocmini.fft.patch_cupy():
        assert_close(cupy.fft.fftn(given, axes=(1, -1)).get(), np.fft.fft(np.fft.fft(z)), 8)
        assert_close(cupy.fft.irfft2(given, (4, None)).get(), np.fft.irfft2(z, (4, 14)), 8)
        with pytest.warns(np.exceptions.ComplexWarning):
            assert_close(cupy.fft.rfft(given).get(), np.fft.rfft(z.real), 8)
        assert cupy.fft.irfft(given.real.astype("float16")).dtype == np.float16
        with pytest.raises(TypeError, match="must be a cupy.ndarray"):
            cupy.fft.fft(z)


def test_scipy_names_and_plans(cupy, peer, rng):
    x = random(rng, (8, 8), "float64")
    given = cupy.asarray(x)
    with rocmini.fft.patch_cupy():
        for name in ("fft", "hfftn", "dct", "idstn"):
            before = planned()
            assert_close(getattr(peer, name)(given).get(), getattr(scipy.fft, name)(x), 8)
            assert planned() > before
        with scipy.fft.set_backend(peer):
            before = planned()
            assert_close(scipy.fft.fft(given).get(), scipy.fft.fft(x), 8)
            assert planned() > before
        assert pickle.loads(pickle.dumps(cupy.fft.fft)) is cupy.fft.fft
        plan = peer.get_fft_plan(given)
        for result in (peer.fft2(given, plan=plan), peer.fft2(given, plan=object())):
            assert_close(result.get(), scipy.fft.fft2(x), 8)
        with plan:
            assert_close(cupy.fft.fft2(given).get(), scipy.fft.fft2(x), 8)


def test_patches_overlap_and_undo_in_any_order(cupy, peer):
    before = dict(vars(cupy.fft)), dict(vars(peer))
    first, second = rocmini.fft.patch_cupy(), rocmini.fft.patch_cupy()
    first.undo()
    first.undo()
    assert cupy.fft.fft is not before[0]["fft"]
    with pytest.raises(KeyError), second:
        raise KeyError
    assert (vars(cupy.fft), vars(peer)) == before


@pytest.mark.skipif(not why_no_gpu(), reason="there is a GPU")
def test_patching_without_a_gpu_says_why():
    with pytest.raises(RuntimeError, match="needs a GPU. CuPy"):
        rocmini.fft.patch_cupy()
