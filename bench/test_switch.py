"""The same CuPy code with the switch on and off. Other projects' calls run if they are there."""

import functools

import pytest
import scipy.sparse

from .harness import ON_GPU, peer_module, peer_sparse, random, xp

pytestmark = pytest.mark.skipif(not ON_GPU, reason="the switch needs a GPU")


@functools.cache
def poisson(side):
    line = scipy.sparse.diags_array([-1.0, 2.05, -1], offsets=[-1, 0, 1], shape=(side, side))
    matrix = scipy.sparse.csr_matrix(scipy.sparse.kronsum(line, line))
    return peer_sparse.csr_matrix(matrix), random((side**2,), "float64")


@pytest.fixture
def switch(switched):
    def run(case, job, tolerance, calls=1):
        switched("the switch", case, job, tolerance=tolerance, calls=calls)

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
    "csr[rows]": lambda o: o["csr"][o["rows"]].data,
    "csr.tocsc()": lambda o: o["csr"].tocsc().data,
    "csr.count_nonzero()": lambda o: o["csr"].count_nonzero(),
    "csr.max()": lambda o: o["csr"].max(),
}


@pytest.mark.parametrize("name", DERIVED)
def test_derived_matrix(switch, name):
    A, x = poisson(1024)
    A, host = A.copy(), A.get()
    operands = {
        "x": x,
        "csr": A,
        "dia": peer_sparse.diags(x),
        "rows": xp.arange(x.size)[::-2].copy(),
    }
    operands |= {"csc": peer_sparse.csc_matrix(host), "coo": peer_sparse.coo_matrix(host)}
    switch(f"{name}, 1024²", lambda: DERIVED[name](operands), 1e-14, 50)


@pytest.mark.parametrize("side", [32, 1024])
def test_jacobi_cg(switch, side):
    A, b = poisson(side)
    M, cg = peer_sparse.diags(1 / A.diagonal()), peer_module("sparse.linalg").cg
    switch(f"cg with diags, {side}²", lambda: cg(A, b, rtol=1e-10, M=M)[0], 1e-8)


def test_cg_on_a_new_matrix(switch):
    (A, b), identity = poisson(32), peer_sparse.identity(32**2, format="csr")
    cg = peer_module("sparse.linalg").cg
    switch("cg(I - dt * A, b), 32²", lambda: cg(identity - 1e-9 * A, b)[0], 1e-8, 10)


def test_random_walker(switch):
    segmentation = pytest.importorskip("cucim.skimage.segmentation")
    image, seeds = 0.2 * random((700, 700), "float64"), xp.zeros((700, 700), "int32")
    image[200:500, 200:500] += 1
    seeds[image < -0.3], seeds[image > 1.3] = 1, 2
    walk = functools.partial(segmentation.random_walker, image, seeds, beta=10, mode="cg_j")
    switch("cuCIM's random walker", walk, 0.01)


def test_cgls(switch):
    pylops, (A, b) = pytest.importorskip("pylops"), poisson(1024)
    blur = pylops.signalprocessing.Convolve1D(b.size, xp.hanning(31), 15, method="fft")
    operator = blur @ pylops.MatrixMult(A)
    switch("PyLops' cgls", lambda: pylops.cgls(operator, b, xp.zeros_like(b), 20)[0], 1e-8)
