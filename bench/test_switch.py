"""The same CuPy code with the switch on and off. Whole programs run if their library is there."""

import pytest

import rocmini

from .harness import ON_GPU, peer_module, peer_sparse, random, xp
from .test_sparse_structure import triplets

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


def poisson(side):
    _, row, col, n = triplets("5-point", 5 * side**2)
    values = xp.where(row == col, 4.1, -1.0)
    return peer_sparse.csr_matrix((values, (row, col)), (n, n)), random((n,), "float64")


@pytest.mark.parametrize("side", [32, 2048])
def test_product(switch, side):
    A, x = poisson(side)
    switch(f"A @ x, {side}²", lambda: A @ x, 1e-14, 200)


@pytest.mark.parametrize("side", [32, 1024])
def test_jacobi_cg(switch, side):
    A, b = poisson(side)
    M, cg = peer_sparse.diags(1 / A.diagonal()), peer_module("sparse.linalg").cg
    switch(f"cg with diags, {side}²", lambda: cg(A, b, rtol=1e-10, M=M)[0], 1e-8)


def test_cucim(switch):
    walker = pytest.importorskip("cucim.skimage.segmentation").random_walker
    image, seeds = 0.2 * random((700, 700), "float64"), xp.zeros((700, 700), "int32")
    image[200:500, 200:500] += 1
    seeds[image < -0.3], seeds[image > 1.3] = 1, 2
    switch("cuCIM's random walker", lambda: walker(image, seeds, beta=10, mode="cg_j"), 0.01)


def test_pylops(switch):
    pylops, (A, b) = pytest.importorskip("pylops"), poisson(1024)
    blur = pylops.signalprocessing.Convolve1D(b.size, xp.hanning(31), 15, method="fft")
    operator = blur @ pylops.MatrixMult(A)
    switch("PyLops' cgls", lambda: pylops.cgls(operator, b, xp.zeros_like(b), 20)[0], 1e-8)


def test_sigpy(switch):
    mri, device = pytest.importorskip("sigpy.mri"), pytest.importorskip("sigpy").Device(0)
    coils, samples = (random((16, 384, 384), "complex64") for _ in range(2))
    options = {"max_iter": 20, "device": device, "show_pbar": False, "lamda": 0.1}
    switch("sigpy's SENSE", lambda: mri.app.SenseRecon(samples, coils, **options).run(), 1e-4)
