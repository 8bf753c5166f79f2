"""What the manual states, where no other test holds it to that."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import scipy.sparse

import rocmini
from rocmini import fft, sparse
from rocmini.runtime.cards.target import TARGETS
from rocmini.runtime.emulator.host_compiler import cache_folder

from .support import assert_same_bits, random

DOCS = Path(__file__).parents[1] / "docs"


def test_the_table_of_targets():
    pattern = r"^\| (gfx\w+) \|.* (\d+) \| (\d+); (\d+) KB \| (\d+) \| (\d+) \|$"
    rows = re.findall(pattern, (DOCS / "amd.md").read_text(), re.M)
    assert {name: tuple(map(int, figures)) for name, *figures in rows} == {
        name: (t.wave, t.unit_lds_bytes // 1024, t.lds_bytes // 1024, t.registers, t.wave_slots)
        for name, t in TARGETS.items()
        if t.is_amd
    }


def test_the_default_cache_folder(monkeypatch):
    monkeypatch.delenv("ROCMINI_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "/somewhere")
    assert cache_folder() == Path("/somewhere/rocmini")
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_folder() == Path.home() / ".cache/rocmini"


def misaligned(where, array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return where.put(view)


def test_any_input_may_be_misaligned(where, rng):
    x, z = random(rng, (4, 4), "d"), random(rng, (4, 4), "D")
    A, device = sparse.csr_array(x, device=where.device), {"device": where.device}
    order = np.array([2, 0, 3, 1])

    def with_data(data):
        (B := A.copy()).data = data
        B *= 2
        return B.toarray()

    for call in [
        lambda put: fft.fft(put(z), pre=put(x)),
        lambda put: fft.fftn(put(z), axes=(), pre=2),
        lambda put: fft.fft(put(x.astype("i8"))),
        lambda put: fft.fftshift(put(z)),
        lambda put: fft.fht(put(x), 0.1, 0, bias=0.5),
        lambda put: fft.spectral_filter(put(z), put(x)),
        lambda put: fft.fftconvolve(put(x), put(z)),
        lambda put: fft.fftconvolve(put(x[:1]), put(x[:, :1])),
        lambda put: rocmini.transpose_twiddle(put(z)),
        lambda put: A @ put(z),
        lambda put: put(x) @ A,
        lambda put: A + put(x),
        lambda put: A.multiply(put(z)).toarray(),
        lambda put: sparse.csr_array(put(x), **device).toarray(),
        lambda put: sparse.diags(put(x[0]), **device).toarray(),
        lambda put: sparse.linalg.cg(A @ A.T, put(x[0]))[0],
        lambda put: fft.fft(put(x), post=put(z)),
        lambda put: sparse.spmv(A, put(x[0]), alpha=put(x)[0, 0, ...]),
        lambda put: (A / put(x)).toarray(),
        lambda put: A[put(order), put(order)],
        lambda put: sparse.kron(A, put(x)).toarray(),
        lambda put: sparse.hstack([A, put(x)]).toarray(),
        lambda put: sparse.coo_array((put(x[0]), (put(order), put(order))), **device).toarray(),
        lambda put: sparse.gthr(put(x[0]), put(order)),
        lambda put: sparse.doti(put(x[0]), put(order), put(x[1])),
        lambda put: sparse.csr2ell(put(x[0]), put(order), put(np.arange(5)))[0],
        lambda put: sparse.ell2csr(put(x[:1]), put(order[None]))[0],
        lambda put: with_data(put(x.ravel())),
    ]:
        assert_same_bits(
            where.get(call(lambda a: misaligned(where, a))), where.get(call(where.put))
        )


def test_each_limit_is_named(kernels):
    x, matrix = kernels.put(np.ones(2)), sparse.coo_array((2**40, 2**40))
    many = kernels.put(np.ones((2,) * 18, "f"))
    for message, call in [
        ("limit of 4294967296", lambda: fft.fft(x, 2**32 + 2**20)),
        ("limit of 2147483648", lambda: fft.rfft(x, 2**31 + 2**20)),
        ("limit of 2147483648", lambda: fft.hfft(x, 2**31 + 2**20)),
        ("limit of 268435456", lambda: fft.dct(x, n=2**28 + 2)),
        ("limit of 268435456", lambda: fft.fft(x, 37 * 2**23)),
        (r"2\*\*32", lambda: fft.twiddles(2**32 + 1)),
        (r"2\*\*32", lambda: rocmini.transpose_twiddle(1j * x[None], 2**32 + 1)),
        ("limit is 16", lambda: rocmini.transpose(many)),
        ("limit is 16", lambda: fft.fft(many.T)),
        (r"2\*\*63", lambda: sparse.coo_array((2**63, 1))),
        ("too many positions", lambda: matrix.reshape(2**39, 2**41)),
        ("2-D", lambda: sparse.coo_array(np.ones((2, 2, 2)))),
        ("1-D", lambda: sparse.csr_array(x)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_long_double_is_refused_by_the_kernels():
    with rocmini.emulate("gfx942"), pytest.raises(TypeError, match="long double"):
        fft.fft(np.ones(4, np.longdouble))


def test_formats_beside_cupys(cupy):
    import cupyx.scipy.sparse as peer

    A, column = sparse.csr_matrix([[1.0, 0], [2, 3]]), cupy.ones((2, 1))
    assert (A.multiply(column).format, A.to_cupy().multiply(column).format) == ("coo", "csr")
    assert (sparse.eye(2).format, peer.eye(2).format) == ("csr", "dia")


def test_what_scipys_backend_reaches(cupy):
    x = cupy.ones(8)
    with scipy.fft.set_backend(fft):
        assert scipy.fft.rfft(x).tolist() == [8, 0, 0, 0, 0]
        with pytest.raises(TypeError, match="get"):
            importlib.import_module("scipy.signal").hilbert(x)
