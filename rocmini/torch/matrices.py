"""Sparse products and solves of tensors."""

from typing import Any

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from rocmini.sparse.engine import Csr, Snapshot, SparseMatrix, from_csr

from ._csr_tensors import pattern_of, values_of
from ._operators import eagerly
from ._sparse_operators import Matrix, Product, Solve
from ._tensors import check_tensor, device_of, view, working_on

_METHODS = "cg", "minres", "gmres", "bicgstab", "cgs"


@eagerly
def matmul(
    A: Tensor | SparseMatrix | Snapshot, X: Tensor, *, values: Tensor | None = None
) -> Tensor:
    """The product ``A @ X`` of a sparse matrix and a dense tensor.

    Gradients reach `X`, and `values` or the stored values of a tensor `A`.

    Parameters
    ----------
    A : sparse CSR Tensor, or a sparse matrix of rocmini's
        A tensor's indices are compared with those that were last planned, which synchronizes.
    X : Tensor
        A vector, or a block of them as columns.
    values : Tensor, optional
        One for each stored entry of a CSR matrix A, which then gives only the pattern.

    Returns
    -------
    Tensor
        Dense, with the dtype that PyTorch promotes the two to.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(2, requires_grad=True)
    >>> rocmini.torch.matmul(sparse.csr_array([[1, 2], [0, 3]], device="cpu"), X).sum().backward()
    >>> print(X.grad)
    tensor([1., 5.])
    """
    values, matrix, dtype = _operands(A, values, "X", X)
    return _shaped(Product.apply(values, _columns(X, dtype), matrix, False), X).to(dtype)


@eagerly
def solve(
    A: Tensor | SparseMatrix | Snapshot,
    b: Tensor,
    *,
    method: str = "cg",
    M: Any = None,
    values: Tensor | None = None,
    **options: Any,
) -> Tensor:
    """The solution of ``A @ x = b``, by an iterative method. It synchronizes.

    Gradients reach `b`, and `values` or the stored values of a tensor `A`. They take one solve with
    the adjoint of A.

    Parameters
    ----------
    A : sparse CSR Tensor, or a sparse matrix of rocmini's
        Square.
    b : Tensor
        A vector, or a block whose columns are solved in turn.
    method : {"cg", "minres", "gmres", "bicgstab", "cgs"}
        The function of `rocmini.sparse.linalg` to use. The first two need a Hermitian A.
    M : Tensor or Operator, optional
        A preconditioner, such as ``amg(A)`` of a matrix of rocmini's. It gets no gradient.
    values : Tensor, optional
        As for `matmul`.
    **options
        Those of the method, such as `rtol`, `maxiter` and a tensor `x0`. The backward solve uses
        them too, except for `x0`, `atol` and `callback`.

    Returns
    -------
    Tensor
        With the shape of `b`.

    Raises
    ------
    torch.linalg.LinAlgError
        If a solve does not converge, here or in the backward pass.
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}; got {method!r}")
    values, matrix, dtype = _operands(A, values, "b", b, M)
    if A.shape[0] != A.shape[1]:
        raise ValueError(f"A must be square; got shape {tuple(A.shape)}")
    is_learned = b.requires_grad or (values is not None and values.requires_grad)
    if is_learned and torch.is_grad_enabled() and 0 in (options.get("rtol"), options.get("tol")):
        raise ValueError("rtol must be positive, since atol does not apply to the backward solve")
    dtype = dtype if dtype.is_floating_point or dtype.is_complex else torch.get_default_dtype()
    if (x0 := options.pop("x0", None)) is not None:
        check_tensor("x0", x0, "b", b.device)
        if x0.shape != b.shape:
            raise ValueError(f"x0 has shape {tuple(x0.shape)}, but b has {tuple(b.shape)}")
        x0 = _columns(x0.detach(), dtype)
    for name, option in options.items():
        if getattr(option, "requires_grad", False):
            raise TypeError(f"{name} gets no gradient; pass {name}.detach()")
    matrix.method, matrix.options = method, {**options, "M": _preconditioner(M, b)}
    return _shaped(Solve.apply(values, _columns(b, dtype), matrix, False, x0, True), b).to(dtype)


def _operands(
    A: Any, values: Any, name: str, x: Any, M: Any = None
) -> tuple[Tensor | None, Matrix, torch.dtype]:
    """A's values and the rest of it, and the dtype of the result."""
    if not isinstance(A, Tensor | SparseMatrix | Snapshot):
        raise TypeError(
            "A must be a sparse CSR tensor, or a matrix of rocmini's other than LIL and DOK; "
            f"got {type(A).__name__}"
        )
    check_tensor(name, x, "A", A.device if isinstance(A, Tensor) else device_of(A._backend()))
    if A.ndim != 2 or x.ndim not in (1, 2) or x.shape[0] != A.shape[1]:
        raise ValueError(
            f"A must be 2-D, and {name} a vector or a block with a row for each of A's columns; "
            f"got shapes {tuple(A.shape)} and {tuple(x.shape)}"
        )
    if isinstance(A, Tensor):
        with temporarily_clear_interpreter_stack():  # `torch.func` cannot wrap a sparse tensor
            matrix = Matrix(pattern_of("A", A), None if M is None or isinstance(M, Tensor) else x)
            if values is None:
                values, matrix.watched = values_of(A, matrix.value.canonical)
    elif values is None:
        return None, Matrix(A, x), torch.promote_types(getattr(torch, A.dtype.name), x.dtype)
    elif isinstance(A, SparseMatrix) and A.format == "csr":
        matrix = Matrix(A._checked(), x)
    else:
        raise TypeError("values needs the order of a CSR matrix; pass A.tocsr()")
    check_tensor("values", values, name, x.device)
    if values.shape != (entries := matrix.value.entries,):
        raise ValueError(f"values has shape {tuple(values.shape)}, but A has {entries} entries")
    return values.to(_computed(values.dtype)), matrix, torch.promote_types(values.dtype, x.dtype)


def _computed(dtype: torch.dtype) -> torch.dtype:
    """The kernels have no half precision."""
    is_inexact = dtype.is_floating_point or dtype.is_complex
    return torch.promote_types(dtype, torch.float32) if is_inexact else dtype


def _columns(x: Tensor, dtype: torch.dtype) -> Tensor:
    return (x[:, None] if x.ndim == 1 else x).to(_computed(dtype))


def _shaped(result: Tensor, like: Tensor) -> Tensor:
    return result.squeeze(1) if like.ndim == 1 else result


def _preconditioner(M: Any, b: Tensor) -> Any:
    if not isinstance(M, Tensor):
        return M
    if M.device != b.device:
        raise ValueError(f"b is on {b.device} but M is on {M.device}")
    with temporarily_clear_interpreter_stack(), working_on(b) as backend:
        pattern = None if M.layout == torch.strided else pattern_of("M", M)
        values = M.detach() if pattern is None else M.detach().values()
        array = view(backend, values.resolve_conj().resolve_neg().to(_computed(M.dtype)))
        return array if pattern is None else from_csr(Csr(backend, array, pattern), False, False)
