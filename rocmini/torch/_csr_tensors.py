"""Takes a sparse CSR tensor apart, into its planned pattern and its differentiable values."""

import functools
from typing import Any

import torch
from torch import Tensor

from rocmini.runtime.dispatch import device_of
from rocmini.runtime.executor import Array, Backend
from rocmini.sparse import csr_array
from rocmini.sparse.engine import Csr, CsrPattern

from ._operators import Function, take_operand
from ._plans import planned
from ._tensors import working_on

_DISORDERED = (
    "A has unsorted or repeated indices, whose gradients PyTorch would mix up; pass its values as "
    "values="
)


def _pattern(backend: Backend, indices: Array, indptr: Array, shape: tuple[int, int]) -> CsrPattern:
    """PyTorch does not check the indices, and prefers 64 bits where 32 will do."""
    unused = backend.empty(indices.shape, bool)
    checked = csr_array((unused, indices, indptr), shape, device=device_of(backend))._checked()
    if checked.entries != indices.size:
        raise ValueError(f"A has {indices.size} values, but its rows hold {checked.entries}")
    return Csr.of(backend, unused, indices, indptr, shape[1], checked.is_canonical(backend)).pattern


def pattern_of(name: str, A: Tensor) -> CsrPattern:
    if A.layout != torch.sparse_csr:
        raise TypeError(f"{name} has the layout {A.layout}; pass {name}.to_sparse_csr()")
    if A.ndim != 2:
        raise ValueError(f"{name} must be 2-D; got shape {tuple(A.shape)}")
    with working_on(A) as backend:
        return planned(backend, _pattern, [A.col_indices(), A.crow_indices()], tuple(A.shape))


def values_of(A: Tensor, is_canonical: bool) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The values, and any tensor on their memory that counts its own writes."""
    if not (A.requires_grad and torch.is_grad_enabled()):
        return A.detach().values(), ()
    if (source := _source_of(A.grad_fn)) is not None:
        return _Values.apply(A, source.view_as(source), is_canonical), (source,)
    if not is_canonical:
        raise ValueError(_DISORDERED)
    return _Values.apply(A, None, True), ()


def _source_of(node: Any) -> Tensor | None:
    """What `torch.sparse_csr_tensor` was given, unless unpacking it would rerun a checkpoint."""
    if node is None or node.name() != "SparseCompressedTensorBackward0":
        return None
    if hasattr(before := node.next_functions[0][0], "variable"):
        return before.variable
    return None if node._raw_saved_values.unpack_hook else node._saved_values


class _Values(Function):
    """`A.values()`, with second derivatives, and with a short cut to the `source` of A's values.

    The backward pass of `torch.sparse_csr_tensor` makes its gradient dense, so it must get none.
    """

    @staticmethod
    def forward(A: Tensor, source: Tensor | None, is_canonical: bool) -> Tensor:
        return A.detach().values()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        A, source, ctx.is_canonical = inputs
        ctx.save_for_backward(A)
        # A itself, since what a checkpoint unpacks does not show A's hooks.
        ctx.operand = None if source is None else (A, source.grad_fn)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (A,) = ctx.saved_tensors
        A, node = take_operand(ctx) or (A, None)
        if node is None or not torch._C._will_engine_execute_node(node):
            return _as_sparse(gradient, A), None, None
        if (is_watched := A.retains_grad or A._backward_hooks) and not ctx.is_canonical:
            raise ValueError(_DISORDERED)
        # A caller who names the inputs, as in `autograd.grad`, may want A's gradient too.
        may_be_wanted = ctx.is_canonical and not torch.autograd._is_checkpoint_valid()
        is_batch = not torch._C._has_storage(gradient)  # which no sparse tensor can hold
        if not (is_watched or (may_be_wanted and not is_batch)):
            return None, gradient, None
        if (shown := A.grad_fn.metadata.get(__name__)) is None:
            shown = A.grad_fn.metadata[__name__] = {}
            A.grad_fn.register_prehook(functools.partial(_withdraw, shown))
        of_A = _as_sparse(gradient, A)
        of_A = of_A.to_dense() if A.retains_grad else of_A  # which cannot retain CSR
        shown.setdefault(torch._C._current_graph_task_id(), []).append(of_A)
        return of_A, gradient, None


def _withdraw(shown: dict[int, list[Tensor]], gradients: Any) -> Any:
    """Once the caller has seen A's gradient, takes out the parts that took the short cut."""
    if not (parts := shown.pop(torch._C._current_graph_task_id(), None)):
        return None
    (total,), ours = gradients, functools.reduce(torch.add, parts)
    if _is_like(total, ours) and total.values().allclose(ours.values(), 0, 0, equal_nan=True):
        return (None,)
    rest = total.to_dense() - ours.to_dense()
    return (rest if total.layout == torch.strided else rest.to_sparse_csr(),)


def _is_like(A: Tensor, B: Tensor) -> bool:
    """Whether both are CSR, with one pattern."""
    return (
        A.layout == B.layout == torch.sparse_csr
        and torch.equal(A.crow_indices(), B.crow_indices())
        and torch.equal(A.col_indices(), B.col_indices())
    )


def _as_sparse(values: Tensor, like: Tensor) -> Tensor:
    return (_Sparse.apply if torch.is_grad_enabled() else _Sparse.forward)(values, like.detach())


class _Sparse(Function):
    """The CSR tensor with these values, and the pattern of another."""

    @staticmethod
    def forward(values: Tensor, like: Tensor) -> Tensor:
        parts = like.crow_indices(), like.col_indices(), values.resolve_conj().contiguous()
        return torch.sparse_csr_tensor(*parts, like.shape, check_invariants=False)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (like,) = ctx.saved_tensors
        if _is_like(gradient, like):
            return _Values.apply(gradient, None, True), None
        rows = torch.repeat_interleave(like.crow_indices().diff())
        return gradient.to_dense()[rows, like.col_indices()], None
