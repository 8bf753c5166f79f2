"""The same CuPy code with the switch on and off. Whole programs run if their library is there."""

import pytest

import rocmini

from .harness import ON_GPU, peer_module, peer_sparse
from .programs import PROGRAMS, poisson

pytestmark = pytest.mark.skipif(not ON_GPU, reason="the switch needs a GPU")


@pytest.fixture
def switch(compare, request):
    def run(case, job, tolerance, calls=1):
        if request.node.callspec.params["compare"] == "peer":
            return compare("the switch", case, job, job, calls=calls)
        try:
            expected = job()
        except Exception:  # as on ROCm, where the row has no peer
            expected = tolerance = None
        with rocmini.patch_cupy():
            compare("the switch", case, job, lambda: expected, tolerance=tolerance, calls=calls)

    return run


@pytest.mark.parametrize("side", [32, 2048])
def test_product(switch, side):
    A, x = poisson(side)
    switch(f"A @ x, {side}²", lambda: A @ x, 1e-14, 200)


@pytest.mark.parametrize("side", [32, 1024])
def test_jacobi_cg(switch, side):
    A, b = poisson(side)
    M, cg = peer_sparse.diags(1 / A.diagonal()), peer_module("sparse.linalg").cg
    switch(f"cg with diags, {side}²", lambda: cg(A, b, rtol=1e-10, M=M)[0], 1e-8)


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(switch, name):
    module, make, tolerance = PROGRAMS[name]
    switch(name, make(pytest.importorskip(module)), tolerance)
