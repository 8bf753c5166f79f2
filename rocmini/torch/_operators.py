"""What the custom operators share. They compute, and an `autograd.Function` differentiates each.

`register_autograd` would be shorter, but it fails under `torch.func`, and in forward mode it
silently gives zeros.
"""

import functools
import inspect
import itertools
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from rocmini.runtime.dispatch import gpu_module

_NOT_IN_GRAPHS = "a graph cannot hold a nufft.Plan or a sparse matrix"
_numbers = itertools.count(1)
OPERANDS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

custom_op = functools.partial(
    torch.library.custom_op, mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,)
)
eagerly = functools.partial(torch.compiler.disable, reason=_NOT_IN_GRAPHS)


class Operand:
    """A plan or a matrix. An operator takes only tensors and numbers, so it gets the `number`."""

    def __init__(self, value: Any, beside: Tensor | None = None) -> None:
        """If the caller made any of it with CuPy, `beside` is a tensor on the same device."""
        if torch.compiler.is_exporting():
            raise RuntimeError(_NOT_IN_GRAPHS)
        self.value, self.number, self.home = value, next(_numbers), None
        if beside is not None and beside.is_cuda:
            self.home = gpu_module().cupy.cuda.get_current_stream(beside.device.index)
        OPERANDS[self.number] = self


class Function(torch.autograd.Function):
    generate_vmap_rule = True

    def __init_subclass__(cls) -> None:
        """`apply` would inspect `forward` for defaults in each call, at a fifth of the cost."""
        cls.forward.__signature__ = inspect.signature(lambda *arguments: None)

    @staticmethod
    def jvp(*_: Any) -> NoReturn:
        raise NotImplementedError(
            "rocmini.torch has no forward-mode derivatives; use backward, vjp or jacrev"
        )


def take_operand(ctx: Any) -> Any:
    """It is freed with the saved tensors, since a list of losses may keep every step's `ctx`."""
    operand = ctx.operand
    if not torch._C._autograd._get_current_graph_task_keep_graph():
        ctx.operand = None
    return operand


def one_by_one(
    operator: Callable[..., Tensor], info: Any, axes: tuple[Any, ...], *arguments: Any
) -> tuple[Tensor, int]:
    """A rule for `vmap` that calls the operator for each item of the batch."""

    def items(at: int) -> list[Any]:
        return [x.select(axis, at) if type(axis) is int else x for x, axis in zip(arguments, axes)]

    return torch.stack([operator(*items(at)) for at in range(info.batch_size)]), 0
