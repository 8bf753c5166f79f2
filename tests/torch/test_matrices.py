import functools

import pytest
import scipy.sparse.linalg
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint

from rocmini import sparse
from rocmini.runtime import dispatch
from rocmini.runtime.executor import HOST
from rocmini.torch import matmul, solve

from .references import DOUBLES, Pattern, close, own_matrix, same_gradients

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|CSC|invariant)")
TIGHT = {"method": "bicgstab", "rtol": 1e-13}


def solved(A, b, **options):
    return solve(A, b, **TIGHT, **options)


OPERATORS = pytest.mark.parametrize(
    ("ours", "dense"),
    [(matmul, torch.matmul), (solved, torch.linalg.solve)],
    ids=["matmul", "solve"],
)


@pytest.fixture
def square(rng, device):
    return Pattern(rng, (6, 6), device, diagonal=9)


@pytest.mark.parametrize("dtype", DOUBLES, ids=["real", "complex"])
@OPERATORS
def test_gradcheck(draw, square, dtype, ours, dense):
    inputs = square.shifted(draw(square.entries, dtype=dtype)), draw(6, 2, dtype=dtype)

    def function(values, X):
        if dtype.is_complex:  # which PyTorch's constructor does not differentiate
            return ours(square.sparse(square.offsets), X, values=values)
        return ours(square.sparse(values), X)

    assert gradcheck(function, inputs, check_batched_grad=True, fast_mode=True)
    assert gradgradcheck(function, inputs, fast_mode=True)
    same_gradients(function, lambda values, X: dense(square.dense(values), X), inputs)


@pytest.mark.parametrize(
    ("of_values", "of_x", "columns"),
    [
        (torch.float32, torch.float32, (64,)),
        (torch.float64, torch.complex128, ()),
        (torch.complex64, torch.float64, (2,)),
        (torch.float64, torch.float32, (0,)),
    ],
    ids=str,
)
def test_products_of_mixed_types(draw, rng, device, of_values, of_x, columns):
    pattern, dtype = Pattern(rng, (7, 5), device), torch.promote_types(of_values, of_x)
    inputs = draw(pattern.entries, dtype=of_values), draw(5, *columns, dtype=of_x)
    A = pattern.sparse(inputs[0].detach())
    assert matmul(A, inputs[1]).dtype == dtype
    same_gradients(
        lambda values, X: matmul(A, X, values=values),
        lambda values, X: pattern.dense(values.to(dtype)) @ X.to(dtype),
        inputs,
        1e-5,
    )


def test_tensors_as_users_have_them(draw, square):
    values, Z = draw(square.entries, 2)[:, 0], draw(2, 6, dtype=torch.cdouble).T
    A, dense = square.sparse(values), square.dense(values)
    for X in Z, Z.conj(), Z.conj().imag, Z[:1].expand(6, 2), Z.real.int():
        dtype = torch.promote_types(X.dtype, A.dtype)
        close(matmul(A, X), dense.to(dtype) @ X.to(dtype))
    narrow = torch.sparse_csr_tensor(square.indptr.int(), square.indices.int(), values, (6, 6))
    close(matmul(narrow, Z.real), dense @ Z.real)
    y = matmul(square.sparse(values.bfloat16()), Z.real.bfloat16())
    assert y.dtype == torch.bfloat16
    close(y, dense @ Z.real, 2e-2)
    empty = torch.zeros(3, 6, dtype=Z.real.dtype, device=Z.device).to_sparse_csr().requires_grad_()
    matmul(empty, Z.real).sum().backward()
    assert empty.grad.values().shape == (0,)


def test_integers_and_snapshots_of_the_host(draw, device):
    whole, X = torch.arange(12, device=device).view(3, 4) % 5, draw(4, 2, dtype=torch.float32)
    with dispatch._numpy_runs_on(HOST):
        snapshot = own_matrix(whole).optimize()
    for A in whole.to_sparse_csr(), own_matrix(whole), snapshot:
        same_gradients(functools.partial(matmul, A), whole.float().matmul, (X,), 1e-6)
        assert matmul(A, whole[0]).tolist() == (whole * whole[0]).sum(1).tolist()


@OPERATORS
def test_the_gradient_of_a_sparse_tensor_itself(draw, square, ours, dense):
    X, whole = draw(6, 2), square.dense(square.shifted(draw(square.entries)))
    expected = torch.autograd.grad(dense(whole, X).sum(), whole)[0] * (whole != 0)
    leaf = whole.detach().to_sparse_csr().requires_grad_()
    ours(leaf, X).sum().backward()
    assert leaf.grad.layout == torch.sparse_csr
    close(leaf.grad.to_dense(), expected)
    values = leaf.detach().values().clone().requires_grad_()
    built = torch.sparse_csr_tensor(leaf.crow_indices(), leaf.col_indices(), values, (6, 6))
    close(torch.autograd.grad(ours(built, X).sum(), built)[0].to_dense(), expected)
    loss = ours(built, X).sum()
    built.register_hook(lambda gradient: 2 * gradient)
    loss.backward()
    close(values.grad, 2 * leaf.grad.values())


def test_every_way_to_the_values(draw, square):
    """Each loss uses A twice, and once more in one of PyTorch's own operators."""
    X, whole = draw(6, 2), square.dense(draw(square.entries)).detach()
    pattern, values = whole.to_sparse_csr(), whole[whole != 0].requires_grad_()
    parts = pattern.crow_indices(), pattern.col_indices()

    def dense(values):
        return whole.index_put(tuple(whole.nonzero().T), values)

    def loss(product, A):
        return product(A, product(A, X)).square().sum() + A.to_dense().sin().sum()

    def second(product, build):
        return lambda values: product(build(values), X)

    same_gradients(
        second(matmul, lambda v: dense(v).to_sparse_csr()), second(torch.mm, dense), (values,)
    )
    A, D = torch.sparse_csr_tensor(*parts, 1 * values, (6, 6)), dense(values)
    A.retain_grad()
    expected = torch.autograd.grad(loss(torch.mm, D), (D, values))
    loss(matmul, A).backward()
    close(A.grad.to_dense()[whole != 0], expected[1]), close(values.grad, expected[1])
    A = torch.sparse_csr_tensor(*parts, values, (6, 6))
    of_A, of_values = torch.autograd.grad(loss(matmul, A), (A, values))
    close(of_A.to_dense()[whole != 0], expected[1]), close(of_values, expected[1])
    constructed = second(matmul, lambda v: torch.sparse_csr_tensor(*parts, v, (6, 6)))
    assert gradcheck(constructed, values, check_batched_grad=True, fast_mode=True)
    assert gradgradcheck(constructed, values, fast_mode=True)
    leaf = pattern.requires_grad_()
    first = torch.autograd.grad(matmul(leaf, X).square().sum(), leaf, create_graph=True)[0]
    found = torch.autograd.grad(first.values().square().sum(), X)[0]
    first = torch.autograd.grad((dense(values) @ X).square().sum(), values, create_graph=True)[0]
    close(found, torch.autograd.grad(first.square().sum(), X)[0])


def test_disordered_indices_never_take_pytorchs_way(draw, square):
    values, x = draw(square.entries), draw(6)
    expected = torch.autograd.grad((square.dense(values).matrix_power(2) @ x).sum(), values)[0]
    A = square.sparse(values)
    close(torch.autograd.grad(matmul(A, matmul(A, x)).sum(), values)[0], expected)
    for A in square.sparse(values).clone(), square.sparse(values.detach()).requires_grad_():
        with pytest.raises(ValueError, match="unsorted or repeated"):
            matmul(A, x)


def test_a_checkpoint_is_not_rerun_in_the_forward_pass(draw, device):
    def layer(values):
        calls.append(None)
        return matmul(torch.sparse_csr_tensor(steps, steps[:-1], 2 * values, (5, 5)), x)

    values, x, steps, calls = draw(5), draw(5), torch.arange(6, device=device), []
    y = checkpoint(layer, values, use_reentrant=False)
    assert len(calls) == 1
    close(torch.autograd.grad(y.sum(), values)[0], 2 * x)
    A = torch.sparse_csr_tensor(steps, steps[:-1], values, (5, 5))
    A.register_hook(lambda gradient: 3 * gradient)
    checkpoint(functools.partial(matmul, A), x, use_reentrant=False).sum().backward()
    close(values.grad, 3 * x)


@OPERATORS
def test_complex_stored_values(draw, square, ours, dense):
    whole = square.dense(square.shifted(draw(square.entries, dtype=torch.cdouble)))
    leaf, X = whole.detach().to_sparse_csr().requires_grad_(), draw(6, 2, dtype=torch.cdouble)
    ours(leaf, X).abs().sum().backward()
    expected = torch.autograd.grad(dense(whole, X).abs().sum(), whole)[0] * (whole != 0)
    close(leaf.grad.to_dense(), expected)


def test_no_gradient_is_dense(draw, device):
    n = 300_000  # whose square takes 720 GB
    values, x, steps = draw(n), draw(n), torch.arange(n + 1, device=device)
    matmul(torch.sparse_csr_tensor(steps, steps[:-1], 2 * values, (n, n)), x).sum().backward()
    close(values.grad, 2 * x)
    A = torch.sparse_csr_tensor(steps, steps[:-1], values, (n, n))
    y = functools.reduce(lambda y, _: matmul(A, y), range(5), x)
    close(torch.autograd.grad(y.sum(), values)[0], 5 * values**4 * x)
    A, spoilt = torch.sparse_csr_tensor(steps, steps[:-1], values, (n, n)), x.detach().clone()
    spoilt[0] = torch.nan  # as after an overflow in mixed precision
    found = torch.autograd.grad(matmul(A, matmul(A, spoilt)).sum(), values)[0]
    assert found[0].isnan()
    close(found[1:], (2 * values * x)[1:])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "snapshot", "shared"])
@OPERATORS
def test_a_matrix_of_rocminis(draw, square, form, ours, dense):
    whole = square.dense(square.shifted(draw(square.entries, dtype=torch.cdouble))).detach()
    A, X = own_matrix(whole), draw(6, 2, dtype=torch.cdouble)
    A = A.optimize() if form == "snapshot" else A.asformat(form.replace("shared", "csr"))
    indices = A.indices if form == "shared" else None
    same_gradients(lambda X: ours(A, X), lambda X: dense(whole, X), (X,))
    losses = ours(A, X).real.sum(), dense(whole, X).real.sum()
    if form != "snapshot":  # nothing notices these edits, so they must not reach the gradient
        A.data[...] = 1
    if form == "shared":
        indices[...] = 0
    close(*(torch.autograd.grad(loss, X)[0] for loss in losses))


@OPERATORS
def test_function_transforms(draw, square, ours, dense):
    values, X = square.shifted(draw(square.entries)), draw(3, 6, 2)

    def results(operator, build):
        def loss(X):
            return operator(A, X).square().sum()

        A = build(values)
        yield torch.vmap(lambda x: operator(A, x), 1)(X[..., 0].T)
        yield from torch.autograd.grad(torch.vmap(loss)(X).sum(), (values, X))
        y = checkpoint(lambda v, X: operator(build(v), 2 * X), values, X[0], use_reentrant=False)
        yield from torch.autograd.grad(y.square().sum(), (values, X))
        A = build(values)
        torch.compiler.reset()
        yield from torch.autograd.grad(torch.compile(loss, backend="aot_eager")(X[0]), (values, X))
        A = build(values.detach())
        yield torch.vmap(torch.func.grad(loss))(X)

    pairs = zip(results(ours, square.sparse), results(dense, square.dense), strict=True)
    for found, expected in pairs:
        close(found, expected)
    A = own_matrix(square.dense(values))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda X: ours(A, X), (X[0],), (X[0],))


@OPERATORS
def test_values_for_a_matrix_of_rocminis(draw, square, ours, dense):
    parts = (part.cpu().numpy() for part in (square.offsets, square.indices, square.indptr))
    A = sparse.csr_array(tuple(parts), device="gpu" if square.offsets.is_cuda else "cpu")
    inputs = square.shifted(draw(2, square.entries)), draw(2, 6)
    same_gradients(
        torch.vmap(lambda values, x: ours(A, x, values=values)),
        torch.vmap(lambda values, x: dense(square.dense(values), x)),
        inputs,
    )


def test_patterns_are_planned_when_they_change(draw, rng, device, plans):
    pattern, X = Pattern(rng, (7, 5), device), draw(5, 2)
    for _ in range(3):
        values = draw(pattern.entries)
        matmul(pattern.sparse(values), X).sum().backward()
        matmul(pattern.sparse(values.detach()).clone(), X)
    assert len(plans) == 1
    A = pattern.sparse(values)
    pattern.indices[2] = (pattern.indices[2] + 1) % 5  # which leaves A's version as it was
    close(matmul(A, X), pattern.dense(values) @ X)
    assert len(plans) == 2


@OPERATORS
def test_edits_after_the_forward_pass_are_caught(draw, square, ours, dense):
    for edited in range(3):
        values, X = draw(square.entries) + square.offsets, draw(6, 2)
        y = ours(A := torch.sparse_csr_tensor(square.indptr, square.indices, values, (6, 6)), X)
        loss = y.sum()
        with torch.no_grad():
            (values, A, X if ours is matmul else y)[edited].mul_(2)
        with pytest.raises(RuntimeError, match="modified (by an )?inplace"):
            loss.backward()


@pytest.mark.parametrize("method", ["cg", "minres", "gmres", "cgs"])
def test_methods_and_preconditioners(draw, square, method):
    whole, b = square.dense(square.shifted(draw(square.entries))).detach(), draw(6)
    whole = whole + whole.T if method in ("cg", "minres") else whole
    A, jacobi = whole.to_sparse_csr().requires_grad_(), (1 / whole.diag()).diag()
    expected = torch.autograd.grad(torch.linalg.solve(whole, b).square().sum(), b)[0]
    for M in (
        None,
        jacobi.to_sparse_csr(),
        own_matrix(jacobi),
        sparse.linalg.ilu0(own_matrix(whole)),
    ):
        x = solve(A, b, method=method, M=M, rtol=1e-12, x0=draw(6))
        close(torch.autograd.grad(x.square().sum(), b)[0], expected)


def test_each_gradient_is_one_solve(draw, square, monkeypatch):
    calls, steps, method = [], [], sparse.linalg.bicgstab
    monkeypatch.setattr(
        sparse.linalg, "bicgstab", lambda *a, **k: calls.append(k) or method(*a, **k)
    )
    values, b = square.shifted(draw(square.entries)), draw(6)
    x = solve(square.sparse(values), b, atol=1e-12, callback=steps.append, **TIGHT)
    pair = x, torch.linalg.solve(square.dense(values), b)
    close(*(torch.autograd.grad(1e-20 * x.sum(), (values, b))[0] for x in pair))  # far below atol
    assert steps and ["callback" in options for options in calls] == [True, False]


def test_a_solve_that_does_not_converge_raises(device):
    A = torch.arange(1.0, 9, device=device).double().diag().to_sparse_csr()
    b = torch.eye(8, device=device).double()[0].requires_grad_()
    with pytest.raises(torch.linalg.LinAlgError, match="forward solve did not converge"):
        solve(A, b + 1, maxiter=2)
    with pytest.raises(torch.linalg.LinAlgError, match="NaN"):
        solve(A, b / 0)
    x = solve(A, b, maxiter=2)
    with pytest.raises(torch.linalg.LinAlgError, match="backward solve did not converge"):
        x.sum().backward()
    solve(A, b).backward(b.detach() / 0)  # as from a loss whose scale is too large
    assert b.grad.isnan().all()


def test_a_preconditioner_without_an_adjoint():
    M = scipy.sparse.linalg.LinearOperator((3, 3), lambda x: x / 2)
    A, b = (2 * torch.eye(3)).to_sparse_csr(), torch.ones(3, requires_grad=True)
    solve(A, b, method="gmres", M=M).sum().backward()
    close(b.grad, b / 2, 1e-6)


def test_graphs_that_outlive_the_matrix_are_refused():
    class Layer(torch.nn.Module):
        def forward(self, x):
            return matmul(A, x)

    A = own_matrix(torch.eye(3))
    with pytest.raises(RuntimeError, match="cannot hold"):
        torch.export.export(Layer(), (torch.ones(3),))
    with pytest.raises(RuntimeError, match="torch.jit"):
        torch.jit.trace(Layer(), torch.ones(3))


def test_bad_input():
    dense, x = torch.eye(3), torch.ones(3)
    A = dense.to_sparse_csr()

    def broken(indptr, indices):
        return torch.sparse_csr_tensor(torch.tensor(indptr), torch.tensor(indices), x, (3, 3))

    for error, text, call in [
        (TypeError, "A must be a sparse", lambda: matmul(dense.numpy(), x)),
        (TypeError, "A.to_sparse_csr", lambda: matmul(dense, x)),
        (TypeError, "A.to_sparse_csr", lambda: matmul(dense.to_sparse(), x)),
        (TypeError, "X must be a dense", lambda: matmul(A, A)),
        (TypeError, "b must be a tensor", lambda: solve(A, [1, 2, 3])),
        (TypeError, "restart", lambda: solve(A, x, restart=3)),
        (ValueError, "got shapes", lambda: matmul(A, x[:2])),
        (ValueError, "got shapes", lambda: matmul(A, dense[:, :, None])),
        (ValueError, "X is on meta", lambda: matmul(A, x.to("meta"))),
        (ValueError, "indices", lambda: matmul(broken([0, 1, 2, 3], [0, 1, 3]), x)),
        (ValueError, "indices", lambda: matmul(broken([0, 1, 2, 3], [0, -1, 2]), x)),
        (ValueError, "indptr", lambda: matmul(broken([0, 2, 1, 3], [0, 1, 2]), x)),
        (ValueError, "rows hold 2", lambda: matmul(broken([0, 1, 2, 2], [0, 1, 2]), x)),
        (ValueError, "A has 3 entries", lambda: matmul(A, x, values=x[:2])),
        (TypeError, "A.tocsr", lambda: matmul(own_matrix(dense).T, x, values=x)),
        (TypeError, "shift gets no", lambda: solve(A, x, shift=x[0].clone().requires_grad_())),
        (ValueError, "square", lambda: solve(dense[:2].to_sparse_csr(), x)),
        (ValueError, "method must be", lambda: solve(A, x, method="amg")),
        (ValueError, "x0 has shape", lambda: solve(A, x, x0=dense)),
        (ValueError, "rtol", lambda: solve(A, x.clone().requires_grad_(), rtol=0, atol=1e-3)),
    ]:
        with pytest.raises(error, match=text):
            call()
