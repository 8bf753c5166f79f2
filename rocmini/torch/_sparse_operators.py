"""The product, the sampled product and the solve, whose gradients are made of one another.

Each takes a matrix's stored values, or None for the fixed values of a matrix of rocmini's. The
dense operands are 2-D, and have the dtype of the result.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from rocmini.primitives.compressed import row_indices
from rocmini.runtime.executor import Array, Backend
from rocmini.sparse import linalg
from rocmini.sparse.engine import Csr, SparseMatrix, View, from_csr, multiply_into, sampled_product

from ._operators import OPERANDS, Function, Operand, custom_op, one_by_one, take_operand
from ._tensors import view, working_on

_ONLY_FORWARD = "atol", "callback"  # a gradient has another scale than b
_FAILURES = {-1: "met NaN or infinity", -10: "broke down", -11: "broke down"}


class Matrix(Operand):
    """The value is a sparse tensor's pattern, or a matrix of rocmini's."""

    watched: tuple[Tensor, ...] = ()  # further tensors on the memory of the values
    method, options = "", dict[str, Any]()  # of a solve
    is_copy = False

    def operator(self, backend: Backend, values: Tensor | None) -> Any:
        if values is None:
            return self.value
        return from_csr(Csr(backend, view(backend, values), self.value), False, False)

    def keep(self, x: Tensor) -> None:
        """Nothing notices an edit of rocmini's matrix, so the backward pass gets its own."""
        if isinstance(self.value, SparseMatrix) and not self.is_copy:
            with working_on(x, self.home):
                self.value, self.is_copy = self.value.copy(), True  # type: ignore[attr-defined]


@custom_op("rocmini::matmul")
def _product(values: Tensor | None, x: Tensor, number: int, adjoint: bool) -> Tensor:
    matrix, result = OPERANDS[number], _empty_product(values, x, number, adjoint)
    with working_on(x, matrix.home) as backend:
        arrays = view(backend, x), view(backend, result)
        multiply_into(matrix.operator(backend, values), *arrays, View(adjoint, adjoint))
    return result


@custom_op("rocmini::sampled_product")
def _sampled(u: Tensor, v: Tensor, number: int) -> Tensor:
    pattern, result = OPERANDS[number].value, _empty_sampled(u, v, number)
    with working_on(u, OPERANDS[number].home) as backend:
        rows = row_indices(backend, pattern.indptr, pattern.entries)
        arrays = [view(backend, tensor.contiguous()) for tensor in (u, v, result)]
        sampled_product(backend, rows, pattern.indices, *arrays)
    return result


@custom_op("rocmini::solve")
def _solve(
    values: Tensor | None, b: Tensor, number: int, adjoint: bool, x0: Tensor | None, is_first: bool
) -> Tensor:
    matrix, result = OPERANDS[number], b.new_empty(b.shape)
    options = {k: v for k, v in matrix.options.items() if is_first or k not in _ONLY_FORWARD}
    with working_on(b, matrix.home) as backend:
        A, M = matrix.operator(backend, values), options.pop("M")
        if adjoint:
            A = A.T.conj()
        if adjoint and M is not None and matrix.method not in ("cg", "minres"):
            M = _adjoint_of(M)
        starts = [None] * b.shape[1] if x0 is None else view(backend, x0).T
        for given, start, x in zip(view(backend, b).T, starts, view(backend, result).T):
            x[...], info = getattr(linalg, matrix.method)(A, given, start, M=M, **options)
            if info == -1 and not is_first and not b.isfinite().all():
                return result.fill_(torch.nan)  # by which `GradScaler` knows to skip the step
            if info:
                why = _FAILURES.get(info, "stopped short of the tolerance; check rtol and maxiter")
                raise torch.linalg.LinAlgError(
                    f"the {'forward' if is_first else 'backward'} solve did not converge: "
                    f"{matrix.method} {why} (info={info})"
                )
    return result


def _adjoint_of(M: Any) -> Any:
    """Any preconditioner gives the right answer or an error, so one with no adjoint is tried."""
    if isinstance(M, SparseMatrix) or (hasattr(M, "T") and not hasattr(M, "matvec")):
        return M.T.conj()

    def apply(x: Array) -> Array:
        try:
            return getattr(M, "rmatvec", M.matvec)(x)
        except NotImplementedError:  # from a LinearOperator that was given none
            return M.matvec(x)

    return SimpleNamespace(shape=M.shape, matvec=apply)


@_product.register_fake
def _empty_product(values: Any, x: Tensor, number: int, adjoint: bool) -> Tensor:
    return x.new_empty(OPERANDS[number].value.shape[adjoint], x.shape[1])


@_sampled.register_fake
def _empty_sampled(u: Tensor, v: Tensor, number: int) -> Tensor:
    return u.new_empty(OPERANDS[number].value.entries)


def _as_more_columns(operator: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, int]]:
    def rule(info: Any, axes: Any, values: Any, x: Tensor, *rest: Any) -> tuple[Tensor, int]:
        if any(isinstance(other, Tensor) for other in rest) or axes[0] is not None:
            return one_by_one(operator, info, axes, values, x, *rest)
        x = x.movedim(axes[1], 1)
        return operator(values, x.flatten(1), *rest).unflatten(1, x.shape[1:]), 1

    return rule


_solve.register_fake(lambda values, b, *_: b.new_empty(b.shape))
_product.register_vmap(_as_more_columns(_product))
_solve.register_vmap(_as_more_columns(_solve))
_sampled.register_vmap(lambda *arguments: one_by_one(_sampled, *arguments))


def _save(ctx: Any, values: Any, x: Tensor, matrix: Matrix, is_adjoint: bool) -> None:
    ctx.operand, ctx.is_adjoint = matrix, is_adjoint
    ctx.save_for_backward(values, x if ctx.needs_input_grad[0] else None, *matrix.watched)
    if ctx.needs_input_grad[1]:
        matrix.keep(x)


def _of_values(values: Tensor, u: Tensor, v: Tensor, matrix: Matrix, is_adjoint: bool) -> Tensor:
    found = Sampled.apply(*((v, u) if is_adjoint else (u, v)), matrix)
    return found if values.is_complex() else found.real


class Product(Function):
    @staticmethod
    def forward(values: Any, x: Tensor, matrix: Matrix, is_adjoint: bool) -> Tensor:
        return _product(values, x, matrix.number, is_adjoint)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        _save(ctx, *inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, x, *_), matrix, of_values, of_x = ctx.saved_tensors, take_operand(ctx), None, None
        gradient = gradient.contiguous()
        if ctx.needs_input_grad[1]:
            of_x = Product.apply(values, gradient, matrix, not ctx.is_adjoint)
        if ctx.needs_input_grad[0]:
            of_values = _of_values(values, gradient, x, matrix, ctx.is_adjoint)
        return of_values, of_x, None, None


class Sampled(Function):
    @staticmethod
    def forward(u: Tensor, v: Tensor, matrix: Matrix) -> Tensor:
        return _sampled(u, v, matrix.number)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.operand = inputs[2]
        ctx.save_for_backward(*inputs[:2])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (u, v), matrix, wanted = ctx.saved_tensors, take_operand(ctx), ctx.needs_input_grad
        of_u = Product.apply(gradient, v, matrix, False) if wanted[0] else None
        return of_u, Product.apply(gradient, u, matrix, True) if wanted[1] else None, None


class Solve(Function):
    @staticmethod
    def forward(
        values: Any, b: Tensor, matrix: Matrix, is_adjoint: bool, x0: Any, is_first: bool
    ) -> Tensor:
        return _solve(values, b, matrix.number, is_adjoint, x0, is_first)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        _save(ctx, inputs[0], output, *inputs[2:4])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, x, *_), matrix, of_values = ctx.saved_tensors, take_operand(ctx), None
        of_b = Solve.apply(values, gradient, matrix, not ctx.is_adjoint, None, False)
        if ctx.needs_input_grad[0]:
            of_values = _of_values(values, -of_b, x, matrix, ctx.is_adjoint)
        return of_values, of_b, None, None, None, None
