import contextlib
import zlib

import numpy as np
import pytest

import rocmini
from rocmini.runtime.dispatch import default_backend, gpu_module, why_no_gpu
from rocmini.runtime.executor import Executor

from . import cupy_guard
from .support import Where

EMULATED = ["gfx942", "gfx1100"]  # wave 64 and wave 32
GPU = pytest.param("gpu", marks=pytest.mark.gpu)


def _enter(name):
    if name == "gpu" and (reason := why_no_gpu()):
        pytest.skip(reason)
    with rocmini.emulate(name) if name in EMULATED else contextlib.nullcontext():
        yield Where(name)


@pytest.fixture(params=["host", *EMULATED, GPU])
def where(request):
    """Every backend."""
    yield from _enter(request.param)


@pytest.fixture(params=[*EMULATED, GPU])
def kernels(request):
    """Every backend that runs kernels."""
    yield from _enter(request.param)


@pytest.fixture(params=[GPU])
def cupy(request):
    if reason := why_no_gpu():
        pytest.skip(reason)
    import cupy

    return cupy


@pytest.fixture(scope="session", autouse=True)
def guarded_cupy():
    if not why_no_gpu():
        cupy_guard.install(gpu_module().cupy)


@pytest.fixture(scope="session", autouse=True)
def shipped_tuning(tmp_path_factory):
    """Whatever `python -m rocmini tune` has saved for this user."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROCMINI_TUNING_DIR", str(tmp_path_factory.mktemp("tuning")))
        yield


@pytest.fixture
def rng(request):
    """Seeded by the test's name, and the same on every backend."""
    return np.random.default_rng(zlib.crc32(request.node.originalname.encode()))


@pytest.fixture
def lacking(request):
    """Call it with the reason when a tool is missing. It skips, or fails under --require-tools."""
    return pytest.fail if request.config.getoption("--require-tools") else pytest.skip


@pytest.fixture
def cold():
    """Small transforms stay on the general kernels, so tests of their callers compile less."""
    before = rocmini.fft.specialize_after(10**9)
    yield
    rocmini.fft.specialize_after(before)


@pytest.fixture(params=[0, 2**40], ids=["as large", "as small"])
def either_size(request, monkeypatch):
    """Direct convolutions take the path for large arrays, and then the one for small arrays."""

    def forget():
        rocmini.fft.cache_clear()
        if isinstance(backend := default_backend(), Executor):
            backend.bound.cache_clear()

    for name in {"where", "kernels"} & set(request.fixturenames):
        request.getfixturevalue(name)
    monkeypatch.setattr("rocmini.signal._filters.direct._SMALL", request.param)
    forget()
    yield
    forget()
