"""Takes a sparse CSR tensor apart, into its planned pattern and its differentiable values."""

from typing import Any

import torch
from torch import Tensor

from rocmini.runtime.dispatch import device_of
from rocmini.runtime.executor import Array, Backend
from rocmini.sparse import csr_array
from rocmini.sparse.engine import Csr, CsrPattern

from ._operators import Function
from ._plans import planned
from ._tensors import working_on


def _pattern(backend: Backend, indices: Array, indptr: Array, shape: tuple[int, int]) -> CsrPattern:
    """PyTorch does not check the indices, and prefers 64 bits where 32 will do."""
    unused = backend.empty(indices.shape, bool)
    checked = csr_array((unused, indices, indptr), shape, device=device_of(backend))
    if checked.nnz != indices.size:
        raise ValueError(f"A has {indices.size} values, but its rows hold {checked.nnz}")
    return Csr.of(backend, unused, indices, indptr, shape[1], None).pattern


def taken_apart(name: str, A: Tensor) -> tuple[CsrPattern, Tensor, tuple[Tensor, ...]]:
    """The pattern, the values, and any tensor on their memory that counts its own writes."""
    if A.layout != torch.sparse_csr:
        raise TypeError(f"{name} has the layout {A.layout}; pass {name}.to_sparse_csr()")
    if A.ndim != 2:
        raise ValueError(f"{name} must be 2-D; got shape {tuple(A.shape)}")
    with working_on(A) as backend:
        pattern = planned(backend, _pattern, [A.col_indices(), A.crow_indices()], tuple(A.shape))
    node: Any = A.grad_fn
    if not (torch.is_grad_enabled() and node and node.name() == "SparseCompressedTensorBackward0"):
        return pattern, A.values(), ()
    source = node._saved_values
    return (
        pattern,
        _PastConstructor.apply(A.detach().values(), A, source.view_as(source)),
        (source,),
    )


class _PastConstructor(Function):
    """Sends a gradient straight to the values that A was made of.

    The backward pass of `torch.sparse_csr_tensor` would first make it dense. It goes that way only
    if the gradient of A itself is wanted.
    """

    @staticmethod
    def forward(values: Tensor, A: Tensor, source: Tensor) -> Tensor:
        return values

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])
        ctx.source_node = inputs[2].grad_fn

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (A,) = ctx.saved_tensors
        is_watched = A.retains_grad or A._backward_hooks
        if torch._C._will_engine_execute_node(ctx.source_node) and not is_watched:
            return None, None, gradient
        parts = A.crow_indices(), A.col_indices(), gradient
        return None, torch.sparse_csr_tensor(*parts, A.shape, check_invariants=False), None
