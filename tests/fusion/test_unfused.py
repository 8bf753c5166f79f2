"""What is not fused goes to CuPy, which must find every postponed result in place."""

import inspect
import warnings

import numpy as np
import pytest

import rocmini
from tests.third_party.fusion_checks import poisoned

from .support import on_host

X = np.array([[4.0, 1, 2], [1, 5, 0.5], [2, 0.5, 6]])
# In each, a and b are matrices, v is a vector, i holds indices, and p is a matrix that is captured.
CALLS = """
    xp.stack([a, b]); xp.concatenate((a, p), 1); xp.vstack([a, b]); xp.array([a, b]); xp.pad(a, 1)
    xp.broadcast_arrays(v, a); xp.broadcast_to(v, (2, 3)); xp.moveaxis(a, 0, 1); xp.split(v, 3)
    xp.expand_dims(a, 0); xp.ascontiguousarray(a.T); xp.asarray(a, "f"); xp.zeros_like(a)
    xp.flip(a); xp.size(a); xp.broadcast(a, v).shape; xp.prod(p, 0, out=v)
    xp.cumsum(a, 1); xp.nanmean(a); xp.max(a, 0); a.std(); xp.argmax(v); xp.diff(v); xp.outer(v, v)
    xp.linalg.norm(a); xp.argwhere(a > 2); xp.where(a > 2); xp.tile(v, 2); xp.may_share_memory(a, a)
    a.reshape(-1); a[i]; p[i]; p[a > 2]; a[a > 2]; p.take(i); p.clip(a, 9); xp.copyto(a, b) or a
    a.fill(2) or a; xp.add(p, p, out=a); p.sum(0, out=v); xp.fill_diagonal(a, 0) or a; a.tolist()
    a.__setitem__(i, 0) or a; setattr(a, "shape", (9,)) or a; isinstance(a, xp.ndarray); repr(v)
    xp.result_type(a, 1j); xp.array_equal(a, b); rocmini.transpose(a)
    rocmini.fft.fft(v, out=v + 0j); xp.histogram(a, 2); xp.bincount(i); xp.unique(a); xp.sort(v)
    rocmini.sparse.csr_array(a) @ v; rocmini.fft.fftconvolve(v, v)
    rocmini.sparse.linalg.cg(rocmini.sparse.csr_array(a), v)[0]
"""
ON_A_VENDORS_LIBRARY = "a @ b; p @ a; a @ p; p.dot(a); xp.matmul(a, b); xp.einsum('ij,j', a, v)"


def listed(text):
    return [call.strip() for call in text.replace("\n", ";").split(";") if call.strip()]


NEED_BLAS = [pytest.param(t, marks=pytest.mark.real_gpu) for t in listed(ON_A_VENDORS_LIBRARY)]


def plain_values(result):
    if isinstance(result, tuple | list):
        return [plain_values(part) for part in result]
    return on_host(result) if hasattr(result, "ndim") and hasattr(result, "sum") else result


def both_ways(xp, call):
    def work(x, index):
        a, b = x + 0, x * 2
        return call(xp=xp, rocmini=rocmini, a=a, b=b, v=x[0] + 0, i=index + 0, p=xp.asarray(X))

    for function in (work, rocmini.fuse(work)):
        with poisoned():
            yield plain_values(function(xp.asarray(X), xp.asarray(np.array([2, 0]))))


@pytest.mark.parametrize("text", [*listed(CALLS), *NEED_BLAS])
def test_calls(cupy, text):
    np.testing.assert_equal(*both_ways(cupy, lambda **names: eval(text, names)))


def test_users_kernels(cupy):
    raw = cupy.RawKernel(
        'extern "C" __global__ void twice(double* x) { x[threadIdx.x] *= 2; }', "twice"
    )
    added = cupy.ElementwiseKernel("T x, T y", "T z", "z = x + y")
    total = cupy.ReductionKernel("T x", "T y", "x", "a + b", "y = a", "0")

    @rocmini.fuse
    def work(x):
        before, y = x * 1, x + 1
        raw((1,), (3,), (x,)), raw((1,), (3,), (y,))
        return before, x, added(x, y + 0), total(y + 0), cupy.get_array_module(y) is cupy

    np.testing.assert_equal(plain_values(work(cupy.ones(3))), [1, 2, 6, 12, True])


def test_addresses(cupy):
    x = cupy.ones(3)
    assert rocmini.fuse(lambda x: cupy.byte_bounds(x))(x) == cupy.byte_bounds(x)


# These take no arrays, or give what cannot be compared.
LEFT_OUT = "empty load save from show print who fuse memo vectorize get_ set_ test info clear_"
LEFT_OUT += " byte_bounds quantile"  # addresses; and CuPy reads past its array for some q over 1


def public_functions(xp):
    for name, function in sorted(vars(xp).items()):
        is_left_out = any(word in name for word in LEFT_OUT.split()) or name.startswith("_")
        if callable(function) and not inspect.isclass(function) and not is_left_out:
            yield name


@pytest.mark.slow
def test_every_public_function(cupy):
    failures, compared = [], 0
    for name in public_functions(cupy):
        for arguments in ("a", "a, b", "v", "v, v", "[a, b]", "a, 1", "i", "a, i", "v, v, v"):
            text = f"xp.{name}({arguments})"
            results = both_ways(cupy, lambda text=text, **names: eval(text, names))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    expected = next(results)
                    np.asarray(expected) - 0
                except Exception:
                    continue
                try:
                    np.testing.assert_allclose(next(results), expected, 1e-12)
                except Exception as error:
                    failures.append(f"{text}: {error!r}"[:200])
            compared += 1
            break
    assert compared > 200
    assert not failures, "\n".join(failures)
