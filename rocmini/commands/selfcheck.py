"""The checks behind `python -m rocmini`."""

import contextlib
import importlib
import traceback
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg.blas
import scipy.sparse

from rocmini import __version__, fft, nufft, signal, sparse, transpose_twiddle
from rocmini.runtime.dispatch import default_backend, device_of, gpu_module, why_no_gpu
from rocmini.runtime.executor import HOST, Array, Backend

from .peers import Peers, milliseconds

_STENCIL_JOBS = (
    "csr2ell",
    "ELL @ x",
    "A @ x",
    "A @ X",
    "shared A.T @ A @ x",
    "optimize() @ x",
    "tocsc",
    "A @ A + A",
    "5 steps of cg",
)


class Check(NamedTuple):
    label: str
    expected: np.ndarray
    ours: Callable[[], Any]
    peer: Callable[[], Any] | None  # the same job in CuPy
    result: Array | None = None  # to compare with `expected`, if not what `ours` returns


_Maker = Callable[[Backend], Check]  # it must pickle, to reach the process that times the peer


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape)


def _random_complex(rows: int, columns: int) -> np.ndarray:
    return _random(rows, 2 * columns).astype(np.float32).view(np.complex64)


def _transpose_twiddle(backend: Backend, side: int) -> Check:
    a = _random_complex(side, side)
    factors = np.exp(-2j * np.pi * np.outer(np.arange(side), np.arange(side)) / a.size)
    given, given_factors = backend.upload(a), backend.upload(factors.astype(a.dtype))
    return Check(
        f"transpose_twiddle {side}x{side} complex64",
        (a * factors).T,
        lambda: transpose_twiddle(given),
        lambda: backend.xp.ascontiguousarray((given * given_factors).T),
    )


def _like_scipy(
    backend: Backend, label: str, package: str, job: Any, ours: Any, *arrays: Any
) -> Check:
    """`ours(*arrays)` against `job(module, *arrays)`, with SciPy's module in double precision."""
    given = [backend.upload(x) for x in arrays]
    wide = (x.astype(np.promote_types(x.dtype, float)) for x in arrays)
    expected = job(importlib.import_module(f"scipy.{package}"), *wide)
    run = partial(ours, *given)
    return Check(label, expected, run, lambda: job(gpu_module().peer(package), *given))


def _call(name: str, module: Any, *arrays: Array) -> Array:
    result = getattr(module, name)(*arrays)
    return result[-1] if isinstance(result, tuple) else result


def _fft(backend: Backend, rows: int, length: int, name: str) -> Check:
    x = _random_complex(rows, length)
    x = x.real.copy() if name == "rfft" else x
    label, plan = f"{name} {rows}x{length} {x.dtype}", fft.Plan(x.shape, x.dtype, axes=-1)
    transform = plan.inverse if name == "ifft" else plan.forward
    return _like_scipy(backend, label, "fft", partial(_call, name), transform, x)


def _new_shape(backend: Backend) -> Check:
    """Small, and with no plan, so that it runs on the general kernels."""
    label, x = "fft2 45x64 complex64, first calls", _random_complex(45, 64)
    return _like_scipy(backend, label, "fft", partial(_call, "fft2"), fft.fft2, x)


def _filter(backend: Backend, side: int) -> Check:
    def unfused(module: Any, x: Array, h: Array) -> Array:
        return module.ifft2(module.fft2(x) * h)

    x = _random_complex(max(256, side * side // 256), 256).reshape(-1, 256, 256)
    label, h = f"spectral_filter {len(x)}x256x256 complex64", _random_complex(256, 256)
    fused = partial(fft.spectral_filter, axes=(1, 2))
    return _like_scipy(backend, label, "fft", unfused, fused, x, h)


def _signal(backend: Backend, name: str, lengths: tuple[int, ...]) -> Check:
    label, job = f"{name} {lengths[0]} float32", partial(_call, name)
    narrow = (_random(length).astype(np.float32) for length in lengths)
    return _like_scipy(backend, label, "signal", job, partial(job, signal), *narrow)


def _time_domain(backend: Backend, name: str, taps: list[Any], rows: int, **rates: int) -> Check:
    def job(module: Any, h: Array, x: Array) -> Array:
        return getattr(module, name)(*((x, h) if name == "convolve2d" else (h, x)), **rates)

    arrays = np.array(taps, np.float32), _random(rows, 4096).astype(np.float32)
    label = f"{name} {rows}x4096 float32"
    return _like_scipy(backend, label, "signal", job, partial(job, signal), *arrays)


def _nufft(backend: Backend, count: int) -> Check:
    """Forward and adjoint in 3-D, where the kernels compute the weights. The reference is exact."""
    points, f = np.pi * _random(count, 3), _random_complex(16, 4).reshape(4, 4, 4)
    waves = np.exp(-1j * points @ (np.indices(f.shape).reshape(3, -1) - 2))
    plan = nufft.Plan(backend.upload(points), f.shape, eps=1e-8, dtype=complex)
    given = backend.upload(f)
    return Check(
        f"nufft and its adjoint, {count} points in 3-D",
        (waves @ f.ravel() @ waves.conj()).reshape(f.shape),
        lambda: plan.adjoint(plan.forward(given)),
        None,
        plan.adjoint(plan.forward(given)).astype(np.complex64),
    )


def _roti(backend: Backend, length: int) -> Check:
    c, s, indices = 0.6, 0.8, np.arange(0, length, 4, dtype=np.int32)
    x, y = _random(indices.size), _random(length)
    x_val, x_ind, dense = (backend.upload(array.copy()) for array in (x, indices, y))
    x, y[indices] = scipy.linalg.blas.drot(x, y[indices], c, s)
    sparse.roti(x_val, x_ind, dense, c, s)

    def with_arrays() -> None:
        old = dense[x_ind]
        dense[x_ind], x_val[:] = c * old - s * x_val, c * x_val + s * old

    return Check(
        f"roti {indices.size} of {length} float64",
        np.concatenate([x, y]),
        lambda: sparse.roti(x_val, x_ind, dense, c, s, check=False),
        with_arrays,
        backend.xp.concatenate([x_val, dense]),
    )


@cache
def _laplacian(side: int) -> Any:
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line))


def _cg_steps(matrix: Any, b: np.ndarray, steps: int) -> np.ndarray:
    """CG with pairwise sums. SciPy's dot products are ten times less accurate than rocmini's."""
    x, r, p = 0 * b, b, b
    for _ in range(steps):
        q, rho = matrix @ p, (r * r).sum()
        alpha = rho / (p * q).sum()
        x, r = x + alpha * p, r - alpha * q
        p = r + (r * r).sum() / rho * p
    return x


def _stencil(backend: Backend, side: int, job: str) -> Check:
    matrix = _laplacian(side)
    x = _random(matrix.shape[0])
    csr, given = sparse.csr_array(matrix, device=device_of(backend)), backend.upload(x)
    label, theirs = f"{job}, 5-point stencil of {x.size} rows", cache(csr.to_cupy)
    if job == "csr2ell":
        ell = csr.toell()
        return Check(label, matrix.data, csr.toell, None, sparse.ell2csr(ell.data, ell.indices)[0])
    if job == "tocsc":
        numbered = matrix.astype(float)
        numbered.data[:] = np.arange(matrix.nnz)
        result = sparse.csr_array(numbered, device=device_of(backend)).tocsc().data
        return Check(label, numbered.tocsc().data, csr.tocsc, lambda: theirs().tocsc(), result)
    if job == "A @ A + A":
        result, expected = (csr @ csr + csr) @ given, (matrix @ matrix + matrix) @ x
        return Check(
            label, expected, lambda: csr @ csr + csr, lambda: theirs() @ theirs() + theirs(), result
        )
    if job == "5 steps of cg":

        def solve(linalg: Any, A: Any) -> Array:
            return linalg.cg(A, given, maxiter=5)[0]

        expected, ours = _cg_steps(matrix, x, 5), partial(solve, sparse.linalg, csr)
        return Check(
            label, expected, ours, lambda: solve(gpu_module().peer("sparse.linalg"), theirs())
        )
    if job == "shared A.T @ A @ x":
        shared = sparse.csr_array((csr.data, csr.indices, csr.indptr), device=csr.device)

        def twice(A: Any) -> Array:
            return A.T @ (A @ given)

        return Check(
            label, matrix.T @ (matrix @ x), partial(twice, shared), lambda: twice(theirs())
        )
    if job == "A @ X":
        x = _random(x.size, 4)
        given = backend.upload(x)
    A = csr.toell() if job == "ELL @ x" else csr.optimize() if job == "optimize() @ x" else csr
    return Check(label, matrix @ x, lambda: A @ given, lambda: theirs() @ given)


def _row(backend: Backend, check: Check) -> tuple[str, bool]:
    """Our part of a line, and whether the result is right."""
    result = backend.download(check.ours() if check.result is None else check.result)
    error = np.linalg.norm(result - check.expected) / np.linalg.norm(check.expected)
    is_right = error <= 8 * np.finfo(result.dtype).eps
    line = f"{check.label:52}{error:9.1e} {'ok' if is_right else 'WRONG':6}"
    return f"{line}{milliseconds(backend, check.ours):8.3f}", is_right


def _makers(side: int) -> list[_Maker]:
    size = side * side
    return [
        partial(_transpose_twiddle, side=side),
        partial(_fft, rows=size // 1024, length=1024, name="ifft"),
        partial(_fft, rows=max(1, size >> 18), length=min(size, 2**18), name="fft"),
        partial(_fft, rows=size // 1009, length=1009, name="fft"),
        partial(_fft, rows=size // 1000, length=1000, name="rfft"),
        _new_shape,
        partial(_filter, side=side),
        partial(_signal, name="oaconvolve", lengths=(size, 101)),
        partial(_signal, name="welch", lengths=(size // 16,)),
        partial(_time_domain, name="convolve2d", taps=[[1, 2, 3], [4, 5, 6]], rows=size // 8192),
        partial(_time_domain, name="upfirdn", taps=[*range(21)], rows=size // 8192, up=3, down=2),
        partial(_time_domain, name="sosfilt", taps=[[1, 2, 1, 1, -0.4, 0.2]], rows=size // 8192),
        partial(_nufft, count=4 * side),
        partial(_roti, length=size),
        *(partial(_stencil, side=side // 2, job=job) for job in _STENCIL_JOBS),
    ]


def run_checks(side: int | None = None) -> bool:
    """Print the table for arrays of `side`² items. True if every result is right."""
    backend = default_backend()
    print(f"rocmini {__version__} on {backend.description}")
    if backend is HOST:
        print(f"No GPU: {why_no_gpu()}. To run the kernels on the CPU, add --emulate gfx942.")
    print(f"\n{'':52}{'error':>9}{'':7}{'ms':>8}" + (f"{'CuPy ms':>10}" if backend.on_gpu else ""))
    makers, wrong = _makers(side or (4096 if backend.on_gpu else 256)), 0
    with contextlib.closing(Peers(backend.on_gpu)) as peers:
        for make in makers:
            try:
                with peers.preparing(make):
                    check = make(backend)
                line, is_right = _row(backend, check)
                print(line, end="", flush=True)  # before a peer can take the driver down
                line = peers.cell()
            except Exception:  # the other families may still work
                line, is_right = f"FAILED: {traceback.format_exc()}", False
            wrong += not is_right
            print(line, flush=True)
    _laplacian.cache_clear()
    print(f"\n{wrong} of {len(makers)} results are wrong." if wrong else "\nEvery result is right.")
    return not wrong
