"""Non-uniform FFTs of tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rocmini.nufft import Plan
from rocmini.runtime.executor import Array, Backend
from rocmini.runtime.integers import Integers, as_integers, as_real

from ._operators import OPERANDS, Function, Operand, custom_op, eagerly, one_by_one, take_operand
from ._plans import FFT_PROGRAMS, planned
from ._tensors import check_tensor, device_of, view, working_on


def nufft(f: Tensor, points: Tensor | Plan, *, eps: float = 1e-6) -> Tensor:
    """The sum of ``f[k] * exp(-1j * k @ points[j])`` over the modes k, at each point j.

    Along an axis of length n, index i is the mode ``k = i - n // 2``. Gradients reach `f` and a
    tensor of `points`.

    Parameters
    ----------
    f : Tensor
        Of shape ``(..., *shape)``, where `shape` has d lengths.
    points : Tensor or rocmini.nufft.Plan
        Of shape ``(M, d)``, for d of 1, 2 or 3, in radians. A tensor is compared with the points
        that were last planned, which synchronizes. A plan does not synchronize.
    eps : float
        The relative error to aim at. A plan has its own.

    Returns
    -------
    Tensor
        Complex, of shape ``(..., M)``. It has the precision of the plan, or else of `f`.

    Examples
    --------
    >>> import torch
    >>> points = torch.tensor([[0.0], [torch.pi / 2]], requires_grad=True)
    >>> rocmini.torch.nufft(torch.ones(3), points).real.sum().backward()
    >>> print(points.grad.abs().round(decimals=3).tolist())
    [[0.0], [2.0]]
    """
    if isinstance(points, Plan):
        return _with_plan("f", f, points, points.shape, False)
    points = _checked_points("f", f, points)
    if f.ndim < (rank := points.shape[1]):
        raise ValueError(f"points has {rank} coordinates, but f has the shape {tuple(f.shape)}")
    return _with_points(f, points, f.shape[-rank:], _checked_eps(eps), False)


def nufft_adjoint(
    c: Tensor, points: Tensor | Plan, shape: Integers, *, eps: float = 1e-6
) -> Tensor:
    """The sum of ``c[j] * exp(1j * k @ points[j])`` over the points j, for each mode k.

    Gradients reach `c` and a tensor of `points`.

    Parameters
    ----------
    c : Tensor
        Of shape ``(..., M)``.
    points, eps
        As for `nufft`.
    shape : int or sequence of int
        The modes along each of the d axes.

    Returns
    -------
    Tensor
        Complex, of shape ``(..., *shape)``. It has the precision of the plan, or else of `c`.
    """
    if not isinstance(shape, tuple | list) or not all(isinstance(n, int) for n in shape):
        shape = (shape,) if isinstance(shape, int) else as_integers("shape", shape)
    if getattr(c, "ndim", 1) == 0:
        raise ValueError("c must have an axis for the points, but is a scalar")
    if isinstance(points, Plan):
        return _with_plan("c", c, points, tuple(shape), True)
    points = _checked_points("c", c, points)
    return _with_points(c, points, tuple(shape), _checked_eps(eps), True)


def _checked_eps(eps: Any) -> float:
    return eps if isinstance(eps, float) else as_real("eps", eps)  # which cannot be traced


def _checked_points(name: str, x: Any, points: Any) -> Tensor:
    check_tensor(name, x, name, None)
    check_tensor("points", points, name, x.device)
    if points.is_complex() or points.dtype == torch.bool:
        raise TypeError(f"points must be real numbers; got {points.dtype}")
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not 1 <= points.shape[1] <= 3:
        raise ValueError(
            f"points must have shape (M, d), with d up to 3; got {tuple(points.shape)}"
        )
    return points if points.dtype == torch.float32 else points.double()


@torch.compiler.allow_in_graph
def _with_points(
    x: Tensor, points: Tensor, shape: Sequence[int], eps: float, is_adjoint: bool
) -> Tensor:
    x = x.to(torch.promote_types(x.dtype, torch.complex64))
    return _Transform.apply(x, points, None, tuple(shape), eps, is_adjoint)


@eagerly
def _with_plan(name: str, x: Any, plan: Plan, shape: tuple[int, ...], is_adjoint: bool) -> Tensor:
    check_tensor(name, x, "the plan", device_of(plan._backend))
    if not is_adjoint and x.ndim < len(shape):
        raise ValueError(f"f has shape {tuple(x.shape)}, which must end in {shape}")
    if shape != plan.shape:
        raise ValueError(f"shape is {shape}, but the plan's is {plan.shape}")
    x = x.to(getattr(torch, plan.dtype.name))
    return _Transform.apply(x, None, Operand(plan, x), shape, plan.eps, is_adjoint)


def _plan(backend: Backend, points: Array, shape: tuple[int, ...], eps: float, size: int) -> Plan:
    plan = Plan(points, shape, eps=eps, dtype=f"c{size}")
    plan._cache = FFT_PROGRAMS
    return plan


def _result(x: Tensor, count: int, shape: Sequence[int], is_adjoint: bool) -> Tensor:
    return x.new_empty((*x.shape[:-1], *shape) if is_adjoint else (*x.shape[: -len(shape)], count))


@custom_op("rocmini::nufft")
def _transform(
    x: Tensor, points: Tensor | None, number: int, shape: Sequence[int], eps: float, adjoint: bool
) -> Tensor:
    with working_on(x, OPERANDS[number].home if number else None) as backend:
        if points is None:
            plan = OPERANDS[number].value
        else:
            plan = planned(backend, _plan, [points], tuple(shape), eps, x.itemsize)
        result = _result(x, len(plan._points), shape, adjoint)
        (plan.adjoint if adjoint else plan.forward)(view(backend, x), out=view(backend, result))
    return result


@_transform.register_fake
def _(x: Tensor, points: Any, number: int, shape: Any, eps: float, adjoint: bool) -> Tensor:
    given = OPERANDS[number].value._points if points is None else points
    return _result(x, given.shape[0], shape, adjoint)


@_transform.register_vmap
def _(info: Any, axes: Any, x: Tensor, *rest: Any) -> tuple[Tensor, int]:
    if axes[1] is not None:
        return one_by_one(_transform, info, axes, x, *rest)
    return _transform(x.movedim(axes[0], 0), *rest), 0


class _Transform(Function):
    @staticmethod
    def forward(x: Tensor, points: Any, plan: Any, shape: Any, eps: float, adjoint: bool) -> Tensor:
        return _transform(x, points, plan.number if plan else 0, shape, eps, adjoint)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        x, points, ctx.operand, ctx.shape, ctx.eps, ctx.is_adjoint = inputs
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, points)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, points), of_x, of_points = ctx.saved_tensors, None, None
        settings = points, take_operand(ctx), ctx.shape, ctx.eps
        if ctx.needs_input_grad[0]:
            of_x = _Transform.apply(gradient, *settings, not ctx.is_adjoint)
        if ctx.needs_input_grad[1]:
            # A sample's slope along an axis is the transform of the modes times -ik.
            modes, samples = (gradient, x) if ctx.is_adjoint else (x, gradient)
            slopes, samples = [], samples.conj()
            for axis, n in enumerate(ctx.shape, 1 - len(ctx.shape)):
                k = torch.arange(-(n // 2), n - n // 2, device=x.device).view(n, *[1] * -axis)
                terms = (_Transform.apply(modes * k, *settings, False) * samples).imag
                slopes.append(terms.sum_to_size(terms.shape[-1]))
            of_points = torch.stack(slopes, -1)
        return of_x, of_points, None, None, None, None
