"""The same operators, written densely in PyTorch."""

import numpy as np
import torch

from rocmini import nufft, sparse

DOUBLES = [torch.float64, torch.complex128]


def waves(points, shape):
    axes = [torch.arange(n, device=points.device) - n // 2 for n in shape]
    modes = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(shape))
    return torch.exp(-1j * (points.double() @ modes.double().T))


def dense_nufft(f, points):
    rank = points.shape[1]
    return f.flatten(-rank).cdouble() @ waves(points, f.shape[-rank:]).T


def dense_adjoint(c, points, shape):
    return (c.cdouble() @ waves(points, shape).conj()).unflatten(-1, shape)


class Pattern:
    """Unsorted and repeated indices, and an empty row unless there is a `diagonal` to add."""

    def __init__(self, rng, shape, device, diagonal=0):
        lengths = rng.integers(1, 5, shape[0]) * (bool(diagonal) | (np.arange(shape[0]) != 1))
        indptr = np.append(0, lengths.cumsum())
        indices, self.shape = rng.integers(0, shape[1], indptr[-1]), shape
        self.entries, self.offsets = len(indices), torch.zeros(len(indices), device=device)
        if diagonal:
            indices[indptr[:-1]], self.offsets[indptr[:-1]] = np.arange(shape[0]), diagonal
        self.indptr, self.indices, self.rows = (
            torch.tensor(a, device=device)
            for a in (indptr, indices, np.repeat(np.arange(shape[0]), lengths))
        )

    def sparse(self, values):
        return torch.sparse_csr_tensor(self.indptr, self.indices, values, self.shape)

    def dense(self, values):
        return values.new_zeros(self.shape).index_put((self.rows, self.indices), values, True)

    def shifted(self, values):
        """Values whose diagonal dominates."""
        return (values + self.offsets).detach().requires_grad_()


def own_matrix(dense):
    return sparse.csr_array(dense.detach().cpu().numpy(), device="gpu" if dense.is_cuda else "cpu")


def own_plan(points, shape, **options):
    return nufft.Plan(points.detach(), shape, **options)


def close(found, expected, bound=1e-10):
    assert found.shape == expected.shape
    assert (found - expected).norm() <= bound * expected.norm()


def same_gradients(ours, dense, inputs, bound=1e-10):
    """The results, and the first and second derivatives of a nonlinear loss."""
    results = []
    for function in (ours, dense):
        y = function(*inputs)
        first = torch.autograd.grad((y.real + y.abs() ** 2).sum(), inputs, create_graph=True)
        second = torch.autograd.grad(sum((g.abs() ** 2).sum() for g in first), inputs)
        results.append([y, *first, *second])
    for found, expected in zip(*results):
        close(found, expected, bound)
