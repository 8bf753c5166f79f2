"""Solvers and plans name the kernels that they go on to use, to compile them side by side."""

import numpy as np
import pytest
import scipy.sparse

import rocmini
from bench import elements, meshes
from rocmini import sparse
from rocmini.runtime.dispatch import default_backend
from rocmini.runtime.spec import kernels_in
from rocmini.sparse import linalg


def named_and_used(monkeypatch, work):
    """On a new executor, which shares the loaded code of the usual one."""
    usual, named, used = default_backend(), set(), set()
    fresh = type(usual)(usual.target)
    monkeypatch.setattr(rocmini.runtime.dispatch.state, "host", fresh)
    fresh.compile_ahead = lambda plan, *given: named.update(kernels_in(plan(*given, fresh.target)))
    fresh._compile_beside = lambda kernels: None
    fresh._compile = lambda kernel: used.add(kernel) or usual.launcher(kernel)
    line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(40, 40))
    work(sparse.csr_array(scipy.sparse.kronsum(line, line, "csr")), np.ones(1600))
    monkeypatch.undo()
    return [sorted(kernel.name for kernel in kernels) for kernels in (used - named, named - used)]


@pytest.fixture
def emulated():
    with rocmini.emulate("gfx1100"):
        yield


@pytest.mark.parametrize("solver", ["cg", "bicgstab", "cgs", "minres"])
def test_krylov_methods(emulated, monkeypatch, solver):
    unnamed, unused = named_and_used(
        monkeypatch, lambda A, b: getattr(linalg, solver)(A, b, maxiter=40)
    )
    assert unnamed == ["sum_of_squares", "survey_rows"]  # the first, and the constructor's
    assert set(unused) <= {"minres_check_float64"}


def test_multigrid(emulated, monkeypatch):
    unnamed, unused = named_and_used(monkeypatch, lambda A, b: linalg.amg(A).solve(b))
    assert unnamed == []
    assert set(unused) <= {"exclusive_scan_int64", "keep_entries", "radix_count_4b"}


@pytest.mark.parametrize(
    "A", [elements.beam(4)[0], meshes.convection(20, 200)], ids=["nodes", "AIR"]
)
def test_other_methods_of_multigrid(emulated, monkeypatch, A):
    A = scipy.sparse.csr_array((A.data, A.indices.astype("i"), A.indptr.astype("i")))
    assert named_and_used(monkeypatch, lambda *_: linalg.amg(A))[0] == []


def test_multigrid_needs_no_kernel_of_cupys(cupy, monkeypatch):
    """Those could only be compiled in turn, and are the slowest."""
    line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(40, 40))
    A, b = sparse.csr_array(scipy.sparse.kronsum(line, line, "csr")), cupy.ones(1600)
    cupy.clear_memo()
    monkeypatch.setattr(cupy.cuda.compiler, "_compile_module_with_cache", None)
    assert linalg.amg(A).solve(b)[1] == 0


def test_a_plan_names_both_directions(emulated, monkeypatch):
    def work(*_):
        plan = rocmini.fft.Plan((6, 20), "float32")
        plan.inverse(plan.forward(np.ones((6, 20), "float32")))

    assert named_and_used(monkeypatch, work) == [["survey_rows"], []]


def test_a_non_uniform_plan_names_its_transforms(emulated, monkeypatch):
    def work(*_):
        plan = rocmini.nufft.Plan(np.ones((5, 2)), (12, 10), eps=1e-9, dtype=complex)
        plan.adjoint(plan.forward(np.ones((12, 10), complex)))

    unnamed, unused = named_and_used(monkeypatch, work)
    assert unused == [] and not [name for name in unnamed if "complex128" in name]
