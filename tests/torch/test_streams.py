"""What only a GPU shows: streams, waits, graphs and the caching allocator."""

import gc

import pytest
import torch

import rocmini
from rocmini.torch import matmul, nufft, nufft_adjoint, solve

from .references import Pattern, close, own_matrix, own_plan

pytestmark = [
    pytest.mark.real_gpu,
    pytest.mark.filterwarnings("ignore:Sparse (CSR|invariant)"),
    pytest.mark.parametrize("where", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True),
]


def stall():
    torch.cuda._sleep(10**8)


@pytest.fixture
def step(draw, rng, device):
    """A function of a factor, which gives the gradients of a loss that uses every operator."""
    pattern = Pattern(rng, (300, 300), device, diagonal=20)
    inputs = draw(2, 16, 16), draw(300, 2), pattern.shifted(draw(pattern.entries))
    dense, fixed = pattern.dense(inputs[2]), inputs[1].detach()

    def gradients(factor):
        f, points, values = (factor * tensor for tensor in inputs)
        y = nufft(f, points) + nufft(f, own_plan(fixed, (16, 16), dtype="D"))
        y = matmul(own_matrix(dense), matmul(pattern.sparse(values), y.T))
        y = solve(pattern.sparse(values), y[:, 0], method="bicgstab")
        return torch.autograd.grad(nufft_adjoint(y, points, (16, 16)).abs().sum(), inputs)

    return gradients


def test_side_streams(step):
    expected = [step(factor) for factor in (1, 2)]
    torch.cuda.synchronize()
    for factor, stream in [(1, torch.cuda.Stream()), (2, torch.cuda.Stream())] * 2:
        with torch.cuda.stream(stream):
            stall()
            for pair in zip(step(factor), expected[factor - 1]):
                close(*pair)


def test_under_the_switch(step):
    expected = step(1)
    with rocmini.patch_cupy():
        for found in step(1), *(rocmini.fuse(step)(1) for _ in range(4)):
            for pair in zip(found, expected):
                close(*pair)


def test_plans_and_matrices_neither_wait_nor_race(draw, rng, device, cupy):
    pattern, f, points = Pattern(rng, (300, 300), device), draw(2, 16, 16), draw(300, 2)
    dense = pattern.dense(draw(pattern.entries))
    A, plan = own_matrix(dense), own_plan(points, (16, 16), dtype="D")
    values = torch.from_dlpack(A.data).clone().requires_grad_()

    def gradients(factor):
        y = matmul(A, matmul(A, nufft(factor * f, plan).T), values=values)
        return torch.autograd.grad(y.real.sum(), (f, values))

    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        expected = gradients(1)
        A.data *= 1
        gradients(1), torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.default_stream()):
            torch.cuda._sleep(2 * 10**9)
        A.data *= 2  # on CuPy's stream, behind that sleep
        found = gradients(3)
        assert not stream.query()
        A.data *= 0
        close(found[0], 6 * expected[0])
        close(found[1], 6 * expected[1])


def test_memory_is_pytorchs_and_does_not_grow(draw, rng, device, cupy):
    pattern = Pattern(rng, (300, 300), device, diagonal=20)
    f, points, values = draw(2, 16, 16), draw(300, 2), pattern.shifted(draw(pattern.entries))
    optimizer, used = torch.optim.Adam([f, points, values], 1e-4, fused=True), []
    gc.collect()
    gc.disable()
    try:
        for _ in range(1000):
            A = pattern.sparse(values)
            y = solve(A, matmul(A, nufft(f, points).T)[:, 0], method="bicgstab", rtol=1e-2)
            optimizer.zero_grad()
            y.abs().sum().backward()
            optimizer.step()
            pool = cupy.get_default_memory_pool()
            used.append((torch.cuda.memory_allocated(), pool.total_bytes()))
    finally:
        gc.enable()
    assert used[-1] == used[10]


def test_graphs(draw):
    f, points = draw(2, 16, 16).detach(), draw(300, 2).detach()
    compiled = torch.compile(lambda f, p: nufft(2 * f, p).real + 1, mode="reduce-overhead")
    for factor in range(1, 5):
        close(compiled(f, factor * points), nufft(2 * f, factor * points).real + 1)
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="captured"):
        nufft(2 * f, points)
