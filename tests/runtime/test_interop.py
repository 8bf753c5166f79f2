"""PyTorch's and JAX's GPU arrays, which are read where they lie."""

import numpy as np
import pytest

import rocmini
from rocmini import sparse
from rocmini.runtime.dispatch import locate

pytestmark = pytest.mark.slow  # each takes seconds to import
N = 2**22


@pytest.fixture
def torch(cupy):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return torch


@pytest.fixture
def jax(cupy, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() == "cpu":
        pytest.skip("JAX has no GPU")
    return jax


def test_torch_tensors_are_not_copied_or_written(cupy, torch):
    x = torch.arange(24.0, device="cuda").reshape(4, 6).T.to(torch.complex64)
    assert locate("x", x)[1].data.ptr == x.data_ptr()
    on_host = x.cpu().numpy()
    np.testing.assert_allclose(
        rocmini.fft.fft(x, overwrite_x=True, pre=x).get(), np.fft.fft(on_host**2), 1e-5
    )
    assert np.array_equal(rocmini.transpose(x).get(), on_host.T)
    assert np.array_equal((sparse.eye_array(6) @ x).get(), on_host)
    assert np.array_equal(x.cpu().numpy(), on_host)


def test_torch_streams_are_respected_both_ways(cupy, torch):
    busy = cupy.ones((4096, 4096), "complex64")
    for value in (1, 2, 3):  # the first round compiles
        with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
            x = torch.zeros(N, device="cuda")
            torch.cuda._sleep(10**8)
            x += value
            written_before = rocmini.fft.rfft(x)
            for _ in range(200):
                rocmini.fft.fft(busy, overwrite_x=True)
            written_after = rocmini.fft.rfft(x)
            x.zero_()
            assert complex(written_before[0]) == complex(written_after[0]) == value * N


def test_jax_arrays(cupy, jax):
    slowly = jax.jit(lambda x: jax.lax.fori_loop(0, 2000, lambda _, x: jax.numpy.roll(x, 1) + 1, x))
    x = jax.numpy.ones(N)
    assert locate("x", x)[1].data.ptr == x.unsafe_buffer_pointer()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(2):
            assert complex(rocmini.fft.rfft(slowly(x) - 2000)[0]) == N
        assert np.array_equal((sparse.eye_array(5) @ x[:5]).get(), np.ones(5))
