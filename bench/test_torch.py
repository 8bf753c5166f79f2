"""Losses with their gradients, beside torchkbnufft and `torch.sparse.mm`."""

import importlib.util

import numpy as np
import pytest
import scipy.sparse

import rocmini
from docs.examples.radial_mri import spokes

from . import meshes
from .harness import ON_GPU, relative_error, xp

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|invariant)")

DEVICE = "cuda" if ON_GPU else "cpu"
SIDE, SPOKES = (384, 300) if ON_GPU else (16, 9)
EPS = 1e-4


def as_array(tensor):
    return xp.from_dlpack(tensor.detach().resolve_conj().contiguous())


def drawn(*shape, dtype=torch.float32):
    generator = torch.Generator(DEVICE).manual_seed(len(shape))
    return torch.randn(shape, dtype=dtype, device=DEVICE, generator=generator)


@pytest.mark.parametrize("given", ["a tensor of points", "a plan", "learned points"])
def test_radial_loss(compare, given):
    points = torch.tensor(spokes(SPOKES, 2 * SIDE), dtype=torch.float32, device=DEVICE)
    f = drawn(1, 16, SIDE, SIDE, dtype=torch.cfloat).requires_grad_()
    data, transforms = drawn(1, 16, len(points), dtype=torch.cfloat), {}
    if importlib.util.find_spec("torchkbnufft") and given != "learned points":
        theirs = importlib.import_module("torchkbnufft").KbNufft((SIDE, SIDE), device=DEVICE)
        omega = points.T.contiguous()
        transforms["peer"] = lambda: theirs(f, omega)
    plan = rocmini.nufft.Plan(points, (SIDE, SIDE), eps=EPS) if given == "a plan" else points
    learned = (f, points.requires_grad_()) if given == "learned points" else (f,)
    transforms["ours"] = lambda: rocmini.torch.nufft(f, plan, eps=EPS)

    def gradient(who):
        loss = torch.view_as_real(transforms[who]() - data).square().sum()
        found = torch.autograd.grad(loss, learned)
        if given == "learned points":
            points.detach().add_(found[1].sign(), alpha=-1e-5)
        return found[0]

    exact = as_array(rocmini.torch.nufft(f.cdouble(), points, eps=1e-12))
    errors = {who: relative_error(as_array(run()), exact) for who, run in transforms.items()}
    assert errors["ours"] <= errors.get("peer", EPS)
    jobs = lambda: gradient("ours"), lambda: gradient("peer")
    compare("PyTorch, radial loss", given, *jobs, tolerance=1e-2, view=as_array, calls=10)


def graph(nodes, degree, skew=1):
    rng, count = np.random.default_rng(0), nodes * degree
    ends = (nodes * rng.random((2, count)) ** skew).astype(int)
    return scipy.sparse.csr_array((np.ones(count), rng.permutation(nodes)[ends]), (nodes, nodes))


SCALE = 1 if ON_GPU else 32
MATRICES = {
    "5-point stencil": lambda: meshes.diffusion((1024 // SCALE,) * 2),
    "random graph": lambda: graph(500_000 // SCALE**2, 16),
    "skewed graph": lambda: graph(200_000 // SCALE**2, 50, 3),
    "small graph": lambda: graph(20_000 // SCALE, 10),
}


@pytest.mark.parametrize("name", MATRICES)
def test_matmul(compare, name):
    matrix = scipy.sparse.csr_array(MATRICES[name]())
    indices = (torch.tensor(a, device=DEVICE).long() for a in (matrix.indptr, matrix.indices))
    A = torch.sparse_csr_tensor(*indices, drawn(matrix.nnz), matrix.shape).requires_grad_()
    X, weights = drawn(n := matrix.shape[0], 64).requires_grad_(), drawn(1, n, 64)[0]

    def gradients(product):
        return lambda: torch.autograd.grad(product(A, X), (A, X), weights)

    compare(
        "PyTorch, matmul",
        f"{name}, {n:,} rows, {matrix.nnz:,} entries",
        gradients(rocmini.torch.matmul),
        gradients(torch.sparse.mm),
        tolerance=1e-5,
        view=lambda pair: as_array(torch.cat([pair[0].values(), pair[1].ravel()])),
        calls=10,
    )
