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


DERIVED = {
    "(2 * csc) @ x": lambda o: (2 * o["csc"]) @ o["x"],
    "csr.conj().T @ x": lambda o: o["csr"].conj().T @ o["x"],
    "(2 * csr) @ x": lambda o: (2 * o["csr"]) @ o["x"],
    "coo @ x": lambda o: o["coo"] @ o["x"],
    "dia @ x": lambda o: o["dia"] @ o["x"],
    "diags(d) @ x": lambda o: peer_sparse.diags(o["x"]) @ o["x"],
    "csr + csr": lambda o: (o["csr"] + o["csr"]).data,
    "csr.diagonal()": lambda o: o["csr"].diagonal(),
    "abs(csr)": lambda o: abs(o["csr"]).data,
}


@pytest.mark.parametrize("name", DERIVED)
def test_derived_matrix(switch, name):
    A, x = poisson(1024)
    A, host = A.copy(), A.get()
    operands = {"x": x, "csr": A, "dia": peer_sparse.diags(x)}
    operands |= {"csc": peer_sparse.csc_matrix(host), "coo": peer_sparse.coo_matrix(host)}
    switch(f"{name}, 1024²", lambda: DERIVED[name](operands), 1e-14, 50)


@pytest.mark.parametrize("side", [32, 1024])
def test_jacobi_cg(switch, side):
    A, b = poisson(side)
    M, cg = peer_sparse.diags(1 / A.diagonal()), peer_module("sparse.linalg").cg
    switch(f"cg with diags, {side}²", lambda: cg(A, b, rtol=1e-10, M=M)[0], 1e-8)


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(switch, name):
    module, make, tolerance = PROGRAMS[name]
    switch(name, make(pytest.importorskip(module)), tolerance)
