"""Opens the archives that `record.py` wrote with release 8d0bee4."""

import functools
import importlib
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse.linalg

import rocmini
from rocmini import sparse

from .record import CLASSES, DENSE, parameters


@functools.cache
def archive(name):
    return zipfile.ZipFile(Path(__file__).with_name(f"{name}.zip"))


def opened(name, on_gpu=False):
    return pickle.loads(archive("gpu" if on_gpu else "host").read(f"{name}.pickle"))


def today(name):
    """What a recorded name stands for now."""
    owner, _, member = name.rpartition(".")
    if "dask" in owner or owner == "RowBlocks":
        pytest.importorskip("dask")
    if owner.startswith("rocmini"):
        return getattr(importlib.import_module(owner), member)
    if owner == "Snapshot":
        return getattr(type(sparse.eye_array(2, device="cpu").optimize()), member)
    home = rocmini.dask if owner == "RowBlocks" else rocmini.fft if owner == "Plan" else sparse
    return getattr(getattr(home, owner), member)


def assert_acts_as(where, A, dense):
    assert A.shape == dense.shape and A.dtype == dense.dtype
    assert np.array_equal(A.get().toarray(), dense)
    x = np.arange(1.0, 1 + dense.shape[1])
    assert np.array_equal(where.get(A @ where.put(x)), dense @ x)


@pytest.mark.parametrize("name", CLASSES)
def test_matrices_views_and_snapshots(where, name):
    A, view, snapshot = (
        opened(f"{kind}/{name}", where.on_gpu) for kind in ("matrix", "transposed", "snapshot")
    )
    assert type(A) is getattr(sparse, name) and type(view) is type(A.T)
    assert type(snapshot) is type(A.optimize()) and type(snapshot.tocsr()) is type(A.tocsr())
    assert A.nnz == view.nnz == 6  # the repeated entry and the zero are still stored
    for matrix, dense in [(A, DENSE), (view, DENSE.T), (snapshot, DENSE), (A + A, 2 * DENSE)]:
        assert_acts_as(where, matrix, dense)


@pytest.mark.parametrize("name", CLASSES)
def test_npz_files(where, name):
    file = io.BytesIO(archive("host").read(f"matrix/{name}.npz"))
    A = sparse.load_npz(file, device=where.device)
    assert type(A).__name__ == name.replace("ell", "csr")
    assert_acts_as(where, A, DENSE)


def test_other_matrices(where):
    def other(name):
        return opened(f"other/{name}", where.on_gpu)

    assert other("labelled").version == "the user's own"
    assert other("vector").get().toarray().tolist() == DENSE[2].tolist()
    assert (other("empty").shape, other("empty").dtype) == ((0, 5), bool)
    assert np.array_equal(where.get(other("bound method")(where.put(np.ones(4)))), DENSE.sum(1))
    A, view = other("with its view")
    A.data *= 2
    assert_acts_as(where, view, 2 * DENSE.T)


def test_plans_and_the_rest(where):
    plan, x = opened("other/plan"), np.eye(3, 8, dtype="float32")
    assert repr(plan) == "Plan((3, 8), 'float32', axes=(1,))"
    np.testing.assert_allclose(where.get(plan.forward(where.put(x))), np.fft.rfft(x), atol=1e-6)
    assert opened("other/cache_info").limit == 2**28
    assert "constexpr int N = 3;" in opened("other/kernel").source()
    assert opened("other/snapshot class") is type(sparse.eye_array(2, device="cpu").optimize())
    assert issubclass(opened("other/error"), NotImplementedError)


@pytest.mark.skipif(
    "__setstate__" in vars(scipy.sparse.linalg.LinearOperator),
    reason="from 1.18, SciPy cannot open its own older pickles of a LinearOperator",
)
def test_a_linear_operator():
    assert np.array_equal(opened("other/linear operator") @ np.ones(4), DENSE.sum(1))


def test_row_blocks():
    pytest.importorskip("dask")
    assert np.array_equal((opened("other/row blocks") @ np.ones(4)).compute(), DENSE.sum(1))


@pytest.mark.parametrize("dask", [False, True], ids=["core", "dask"])
def test_functions_classes_and_methods(dask):
    names = [n.removesuffix(".pickle") for n in archive("host").namelist() if ("dask" in n) == dask]
    names = [name for name in names if name.startswith(("name/", "method/"))]
    assert len(names) > 5
    for name in names:
        current = today(name.partition("/")[2])
        if b"scipy" in archive("host").read(f"{name}.pickle"):  # whose private modules move
            assert callable(current)
            continue
        recorded = opened(name)
        if name.endswith(("_bsr", "_dia", "_dok", "_lil")):  # these were one function
            assert recorded(sparse.eye(2, device="cpu")) is False
        elif name.endswith((".conj", ".todense", "matmat")):  # other names for a method
            assert parameters(recorded) == parameters(current)
        else:
            assert recorded is current, name


@pytest.mark.parametrize("dask", [False, True], ids=["core", "dask"])
def test_every_name_keeps_its_parameters(dask):
    for name, recorded in json.loads(archive("host").read("signatures.json")).items():
        if ("dask" in name or "RowBlocks" in name) == dask:
            member = today(name)
            assert recorded is None or parameters(member)[: len(recorded)] == recorded, name


def test_the_imports_that_the_manual_showed():
    from rocmini.runtime.dispatch import default_place
    from rocmini.runtime.spec import Kernel

    text = "KERNEL(Value* x, i64 n) { if (threadIdx.x < n) x[threadIdx.x] = WAVE; }"
    with rocmini.emulate("gfx942"):
        executor = default_place()
        x, constants = executor.empty(2, float), {"Value": np.dtype(float), "WAVE": 64}
        executor.launch(Kernel.of("k", None, threads=128, generated=text, **constants), 1, x, 2)
    assert x.tolist() == [executor.target.wave] * 2
