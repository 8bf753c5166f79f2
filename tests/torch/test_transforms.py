import gc
import subprocess
import sys
import weakref

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint

import rocmini
from rocmini.torch import _plans, nufft, nufft_adjoint

from .references import DOUBLES, close, dense_adjoint, dense_nufft, own_plan, same_gradients

EXACT = {"eps": 1e-13}


def exact(f, points):
    return nufft(f, points, **EXACT)


@pytest.mark.parametrize("dtype", DOUBLES, ids=["real", "complex"])
def test_gradcheck(draw, dtype):
    f, c, points = draw(2, 3, 4, dtype=dtype), draw(2, 3, dtype=dtype), draw(3, 2)
    for function, x in (exact, f), (lambda c, p: nufft_adjoint(c, p, (3, 4), **EXACT), c):
        assert gradcheck(function, (x, points), check_batched_grad=True, fast_mode=True)
        assert gradgradcheck(function, (x, points), fast_mode=True)


@pytest.mark.parametrize("shape", [(7,), (3, 4), (2, 3, 4)], ids=str)
def test_against_the_sums(draw, shape):
    f, c = draw(2, *shape, dtype=torch.cdouble), draw(2, 9, dtype=torch.cdouble)
    points = 3 * draw(9, len(shape))
    same_gradients(exact, dense_nufft, (f, points))
    same_gradients(
        lambda c, p: nufft_adjoint(c, p, shape, **EXACT),
        lambda c, p: dense_adjoint(c, p, shape),
        (c, points),
    )


def test_a_plan(draw):
    f, c, points = draw(2, 3, 4), draw(2, 9, dtype=torch.cdouble), draw(9, 2)
    plan = own_plan(points, (3, 4), dtype="D", **EXACT)
    same_gradients(lambda f: nufft(f, plan), lambda f: dense_nufft(f, points), (f,))
    same_gradients(
        lambda c: nufft_adjoint(c, plan, (3, 4)), lambda c: dense_adjoint(c, points, (3, 4)), (c,)
    )
    y = nufft(f, own_plan(points, (3, 4), dtype="D", **EXACT))  # the graph alone holds this plan
    close(*(torch.autograd.grad(z.real.sum(), f)[0] for z in (y, dense_nufft(f, points))))


def test_tensors_as_users_have_them(draw):
    z, points = draw(2, 4, 3, dtype=torch.cfloat).mT, draw(2, 9, dtype=torch.float32).T
    for f in z, z.conj(), z.conj().imag, z[:1].expand(2, 3, 4), z.real.bfloat16(), z.real.int():
        assert nufft(f, points).dtype == torch.complex64
        close(nufft(f, points), dense_nufft(f, points), 1e-5)
    for given in points.half(), points.long(), points.double():
        close(nufft(z, given), dense_nufft(z, given), 1e-5)
    same_gradients(nufft, dense_nufft, (z, points), 1e-4)


def test_one_dimension_and_nothing(draw):
    f, points = draw(2, 7), draw(9)
    same_gradients(exact, lambda f, p: dense_nufft(f, p[:, None]), (f, points))
    assert nufft_adjoint(draw(2, 9), points, 7, **EXACT).shape == (2, 7)
    for y in exact(f[:0], points), exact(f, points[:0]):
        assert not y.numel()
        assert not any(g.any() for g in torch.autograd.grad(y.real.sum(), (f, points)))


def test_function_transforms(draw):
    f, points = draw(2, 3, 4, dtype=torch.cdouble), draw(2, 9, 2)

    def results(transform):
        def loss(f, points):
            return transform(f, points).abs().sum()

        yield torch.vmap(transform, (2, None))(f.movedim(0, 2), points[0])
        yield torch.vmap(transform)(f, points)
        yield from torch.vmap(torch.func.grad(loss, (0, 1)), (0, None))(f, points[0])
        yield from torch.autograd.grad(torch.vmap(loss)(f, points).sum(), (f, points))
        yield torch.func.jacrev(torch.func.jacrev(loss, 1), 1)(f.real, points[0, :2])
        y = checkpoint(loss, f, points[0], use_reentrant=False)
        yield from torch.autograd.grad(y, (f, points))

    for found, expected in zip(results(exact), results(dense_nufft), strict=True):
        close(found, expected)
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda f: exact(f, points[0]), (f,), (f,))


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled(draw, backend):
    def normal(f, points):
        y = nufft(2 * f, points, **EXACT)
        return nufft_adjoint(y, points, f.shape[1:], **EXACT).abs().sum()

    torch.compiler.reset()
    compiled = torch.compile(normal, backend=backend, fullgraph=True)
    for count in 9, 9, 5:
        inputs = draw(2, 3, 4), draw(count, 2)
        pair = [torch.autograd.grad(function(*inputs), inputs) for function in (compiled, normal)]
        for found, expected in zip(*pair):
            close(found, expected)
    compiled, f = torch.compile(lambda f, plan: nufft(2 * f, plan) + 1, backend=backend), inputs[0]
    for points in draw(2, 9, 2):
        y = compiled(f, own_plan(points, (3, 4), dtype="D", **EXACT))
        pair = y, dense_nufft(2 * f, points) + 1
        close(*pair)
        close(*(torch.autograd.grad(z.real.sum(), f)[0] for z in pair))


def test_the_operator_meets_its_declaration(draw):
    arguments = draw(2, 3, 4, dtype=torch.cdouble).detach(), draw(9, 2).detach(), 0, (3, 4)
    checks = "test_schema", "test_faketensor"
    found = torch.library.opcheck(
        torch.ops.rocmini.nufft, (*arguments, 1e-13, False), test_utils=checks
    )
    assert set(found.values()) == {"SUCCESS"}


def test_points_are_planned_when_they_change(draw, plans):
    f, points, others = draw(2, 3, 4), draw(9, 2), draw(9, 2)
    for _ in range(2):
        for given in points, others, points.clone(), points.T.contiguous().T:
            exact(f, given).real.sum().backward()
        exact(f, 2 * points), exact(f, 3 * points)
    assert len(plans) == 4
    edits = points.detach(), points.data, torch.from_dlpack(points.detach())
    for count, alias in enumerate(edits, 5):
        alias[4, 1] += 0.5
        close(exact(f, points), dense_nufft(f, points))
        assert len(plans) == count
    with torch.inference_mode():
        fixed = points + 1
        exact(f, fixed)
        close(exact(f, fixed.add_(1)), dense_nufft(f, fixed))


def test_a_plan_lasts_as_long_as_its_tensor(draw, plans):
    f, frames = draw(2, 3, 4), draw(7, 9, 2)
    for at in [*range(7)] * 2:
        exact(f, frames[at])
    assert len(plans) == len(_plans._entries) == 7
    del frames
    assert len(_plans._entries) == 4


def test_edits_after_the_forward_pass_are_caught(draw):
    for edited in range(2):
        inputs = draw(2, 3, 4, dtype=torch.cdouble), draw(9, 2)
        loss = exact(*inputs).real.sum()
        inputs[edited].detach().add_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_plans_do_not_pile_up(draw, plans):
    f, points, made, losses = draw(2, 3, 4), draw(9, 2), [], []
    gc.collect()
    for step in range(12):
        given = points * 1 if step % 2 else points
        losses.append(exact(f, given).real.sum())
        made.append(weakref.ref(_plans._entries[0].plan))
        made.append(weakref.ref(plan := own_plan(points, (3, 4), dtype="D", **EXACT)))
        losses.append(nufft(f, plan).real.sum())
        sum(losses[-2:]).backward()
        points.data += 0.1
    del plan
    assert sum(plan() is not None for plan in made) <= 5
    rocmini.torch.cache_clear()
    assert not any(plan() for plan in made)


def test_bad_input():
    f, points = torch.ones(3, 4), torch.ones(9, 2)
    plan = own_plan(points, (3, 4))
    for error, text, call in [
        (TypeError, "f must be a tensor", lambda: nufft(f.numpy(), points)),
        (TypeError, "f must be a dense", lambda: nufft(f.to_sparse(), plan)),
        (TypeError, "points must be a tensor", lambda: nufft(f, points.tolist())),
        (TypeError, "points must be real", lambda: nufft(f, 1j * points)),
        (TypeError, "eps", lambda: nufft(f, points, eps="small")),
        (TypeError, "shape", lambda: nufft_adjoint(f, points, (3.5, 4))),
        (ValueError, "points is on meta", lambda: nufft(f, points.to("meta"))),
        (ValueError, r"\(M, d\)", lambda: nufft(f, points.T)),
        (ValueError, "2 coordinates", lambda: nufft(f[0], points)),
        (ValueError, "NaN", lambda: nufft(f, points * torch.nan)),
        (ValueError, "eps must be from", lambda: nufft(f, points, eps=1e-9)),
        (ValueError, "f has shape", lambda: nufft(f.T, plan)),
        (ValueError, "c has shape", lambda: nufft_adjoint(f, points, (3, 4))),
        (ValueError, "positive lengths", lambda: nufft_adjoint(points.T, points, (-3, 4))),
        (ValueError, "the plan's is", lambda: nufft_adjoint(points.T, plan, (4, 3))),
    ]:
        with pytest.raises(error, match=text):
            call()


def test_nothing_else_imports_pytorch():
    code = "import sys; from rocmini import *; sparse.linalg; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
