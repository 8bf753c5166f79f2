"""Direct solvers and incomplete factorisations."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.primitives.reductions import any_true, norm2
from rocmini.runtime.dispatch import device_of
from rocmini.runtime.executor import Array, ArrayLike, Executor
from rocmini.runtime.importing import scipy
from rocmini.sparse._matrix.assembly import SparseLike
from rocmini.sparse._matrix.matrix import class_for
from rocmini.sparse._matrix.operands import as_matrix, common_backend, is_any_sparse, is_array_class
from rocmini.sparse._spmv.update import View

from ._problem.actions import SolveContext, backend_of
from ._problem.operands import (
    canonical_copy,
    check_device_of,
    checked_matrix,
    checked_operator,
    solver_dtype,
    to_host_csc,
)
from ._triangular.incomplete import IncompleteLU, factor_in_place
from ._triangular.ordering import factorise
from ._triangular.singularity import warn_if_singular
from ._triangular.superlu import SuperLU, check_rhs
from ._triangular.triangles import Substitutions, substitution


def splu(
    A: SparseLike | ArrayLike,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: dict[str, Any] | None = None,
) -> SuperLU:
    """The LU factors of A, computed on the host by SciPy's SuperLU. It synchronizes.

    Parameters
    ----------
    A : sparse matrix or array_like
        Square, in any format.
    permc_spec : {"COLAMD", "NATURAL", "MMD_ATA", "MMD_AT_PLUS_A"}, optional
        How to order the columns. By default, a matrix with a symmetric pattern gets a symmetric
        ordering and diagonal pivots, if a trial solve shows that to be stable. Any other gets
        "COLAMD" and partial pivoting, as in SciPy.
    diag_pivot_thresh, relax, panel_size, options
        As for ``scipy.sparse.linalg.splu``. With a positive threshold or any `options`, the default
        ordering is SciPy's.

    Returns
    -------
    SuperLU
        Its ``solve`` takes arrays on the GPU or on the host. Repeated solves run on the GPU.

    Raises
    ------
    RuntimeError
        If A is exactly singular.

    Warns
    -----
    scipy.sparse.linalg.MatrixRankWarning
        If A is singular to working precision: a solution would have under two correct digits.

    Examples
    --------
    >>> lu = sparse.linalg.splu(sparse.csr_array([[0.0, 2.0], [4.0, 1.0]]))
    >>> print(lu.solve(cp.asarray([4.0, 6.0])))
    [1. 2.]
    """
    return _complete_factors(A, permc_spec, diag_pivot_thresh, relax, panel_size, options)


def spilu(
    A: SparseLike | ArrayLike,
    drop_tol: float | None = None,
    fill_factor: float | None = None,
    drop_rule: str | None = None,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: dict[str, Any] | None = None,
) -> SuperLU:
    """Incomplete LU factors of A, computed on the host by SciPy's SuperLU.

    It synchronizes. `ilu0` factorises on the GPU instead.

    Parameters
    ----------
    A : sparse matrix or array_like
        Square, in any format.
    drop_tol : float, optional
        Smaller entries are dropped. The default is 1e-4.
    fill_factor : float, optional
        The approximate maximum number of entries, as a multiple of A's. The default is 10.
    drop_rule, permc_spec, diag_pivot_thresh, relax, panel_size, options
        As for ``scipy.sparse.linalg.spilu``.

    Returns
    -------
    SuperLU
        For a preconditioner, use ``LinearOperator(A.shape, factors.solve)``.
    """
    arguments = drop_tol, fill_factor, drop_rule, permc_spec, diag_pivot_thresh, relax, panel_size
    return _factorise(scipy.sparse.linalg.spilu, checked_matrix(A), *arguments, options)[0]


def _factorise(routine: Callable[..., Any], A: Any, *arguments: Any) -> tuple[SuperLU, Any]:
    """Returns the factors, and the host copy of A that they were computed from."""
    matrix = to_host_csc(A)
    return SuperLU(routine(matrix, *arguments), matrix.dtype, backend_of(A)), matrix


def _complete_factors(A: Any, *arguments: Any) -> SuperLU:
    factors, matrix = _factorise(factorise, checked_matrix(A), *arguments)
    warn_if_singular(matrix, factors._factors, stacklevel=3)
    return factors


def factorized(A: SparseLike | ArrayLike) -> Callable[[ArrayLike], Array]:
    """A function that solves ``A @ x = b``, which is ``splu(A).solve``. It synchronizes.

    Parameters
    ----------
    A : sparse matrix or array_like
        Square, in any format.

    Returns
    -------
    callable
        It takes b on the GPU or on the host, and returns x on the same device.
    """
    return _complete_factors(A).solve


def spsolve(
    A: SparseLike | ArrayLike,
    b: SparseLike | ArrayLike,
    permc_spec: str | None = None,
    use_umfpack: bool = True,
) -> Any:
    """Solve ``A @ x = b`` with LU factors that SuperLU computes on the host. It synchronizes.

    Parameters
    ----------
    A : sparse matrix or array_like
        Square, in any format.
    b : array_like or sparse matrix
        A vector, or a block of them as columns.
    permc_spec : str, optional
        As for `splu`.
    use_umfpack : bool
        Ignored.

    Returns
    -------
    array or sparse matrix
        A new one, on b's device. It is 1-D if b has one column; otherwise it is sparse if b is.

    Warns
    -----
    scipy.sparse.linalg.MatrixRankWarning
        If A is exactly singular. x is then NaN. With a sparse block for b it is a
        RuntimeError, as in SciPy. It also warns if A is singular to working precision and x has
        a large residual.

    Examples
    --------
    >>> A = sparse.csr_array([[0.0, 2.0], [4.0, 1.0]])
    >>> print(sparse.linalg.spsolve(A, cp.asarray([4.0, 6.0])))
    [1. 2.]
    """
    given, A = A, checked_matrix(A)
    if is_any_sparse(b):
        rhs: Any = b
        if rhs.shape[1:] not in ((), (1,)):
            return _sparse_solution(given, A, rhs, permc_spec)
        b = rhs.toarray()
    backend, b = check_rhs("b", b, A.shape)
    b = b[:, 0] if b.shape[1:] == (1,) else b
    dtype = _direct_dtype(A.dtype, b.dtype)
    try:
        factors, matrix = _factorise(factorise, A.astype(dtype), permc_spec)
    except RuntimeError as error:
        if "singular" not in str(error):
            raise
        warnings.warn("Matrix is exactly singular", scipy.sparse.linalg.MatrixRankWarning, 2)
        with backend.scope():
            return backend.xp.full(b.shape, np.nan, dtype)
    x = factors._solve(backend, b, "N")
    with backend.scope():
        solved = backend.download(b), backend.download(x)
    warn_if_singular(matrix, factors._factors, 2, solved)
    return x


def _direct_dtype(*dtypes: np.dtype) -> np.dtype:
    return solver_dtype(np.result_type(np.float32, *dtypes))


def _sparse_solution(given: Any, A: Any, b: Any, permc_spec: Any) -> Any:
    """Solves for a sparse block b. As in SciPy, the result has the class of the A given."""
    backend = backend_of(b := checked_operator("b", b))
    format = "csr" if getattr(given, "format", None) == "csr" else "csc"
    kind = class_for(format, is_any_sparse(given) and not is_array_class(given))
    A, b = to_host_csc(A), to_host_csc(b)
    x = scipy.sparse.linalg.spsolve(A, b, permc_spec, use_umfpack=False)
    if x.nnz and norm2((A @ x - b).data) > np.finfo(x.dtype).eps ** 0.5 * norm2(b.data):
        A = A.astype(x.dtype)
        warn_if_singular(A, factorise(A, permc_spec), stacklevel=3)
    with backend.scope():
        return kind(x, device=device_of(backend))


def spsolve_triangular(
    A: SparseLike | ArrayLike,
    b: ArrayLike,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    """Solve ``A @ x = b`` by substitution, for a triangular A.

    The first solve sorts the rows into levels, which rocmini's CSR, CSC and ELL matrices cache with
    their sparsity pattern; the values may change. It synchronizes, to check the diagonal.

    Parameters
    ----------
    A : sparse matrix or array_like
        Square. Entries on the other side of the diagonal are ignored.
    b : array_like
        A vector, or a block of them as columns.
    lower : bool
        Whether A is lower triangular, or upper.
    overwrite_A, overwrite_b : bool
        Ignored: no argument is modified.
    unit_diagonal : bool
        Whether to assume a diagonal of ones, whatever A stores there.

    Returns
    -------
    array
        A new one of b's shape, on b's device.

    Raises
    ------
    numpy.linalg.LinAlgError
        If the diagonal has a zero.

    References
    ----------
    Naumov, "Parallel solution of sparse triangular linear systems in the preconditioned iterative
    methods on the GPU", NVIDIA technical report, 2011.

    Examples
    --------
    >>> A = sparse.csr_array([[2.0, 0.0], [1.0, 4.0]])
    >>> print(sparse.linalg.spsolve_triangular(A, cp.asarray([2.0, 9.0])))
    [1. 2.]
    """
    A = checked_matrix(A)
    b = check_rhs("b", b, A.shape)[1]
    context, dtype = SolveContext.of(A, "b", b), _direct_dtype(A.dtype, b.dtype)
    check_device_of("A", A, "b", context.caller.on_gpu)
    with (backend := context.backend).scope():
        if not b.size:
            return context.caller.xp.empty(b.shape, dtype)
        b = context.copy_in("b", b, dtype)
        if not isinstance(backend, Executor):
            part = scipy.sparse.tril if lower else scipy.sparse.triu
            A = part(to_host_csc(A), format="csc").astype(dtype)
            return scipy.sparse.linalg.spsolve_triangular(A, b, lower, True, True, unit_diagonal)
        A = as_matrix(backend, A)
        A = A.tocsr() if A.format == "coo" else A
        stored, view = A._stored().summed(), View(transposed=A._flipped)
        triangle, values = substitution(
            backend, stored, view, bool(lower), dtype, bool(unit_diagonal)
        )
        if not unit_diagonal and (triangle.lacks_pivot or any_true(backend, values.diagonal == 0)):
            raise np.linalg.LinAlgError("A is singular: zero entry on diagonal.")
        return context.to_caller(Substitutions([(triangle, values)])(backend, b))


def ilu0(A: SparseLike | ArrayLike) -> IncompleteLU:
    """ILU(0): the incomplete LU factors of A with no fill-in, as a preconditioner.

    The factorisation runs on the GPU, and synchronizes. Solves with the factors do not.

    Parameters
    ----------
    A : sparse matrix or array_like
        Square, with a stored diagonal. There is no pivoting. A matrix that is not rocmini's is
        put on the device that a constructor would choose.

    Returns
    -------
    IncompleteLU
        An operator for ``M=``. It holds a copy of the values, and shares A's pattern.

    Raises
    ------
    RuntimeError
        If a pivot is zero or is not stored.

    References
    ----------
    Naumov, "Incomplete-LU and Cholesky factorization in the preconditioned iterative methods on
    the GPU", NVIDIA technical report, 2012.

    Examples
    --------
    >>> A = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(3, 3))
    >>> x, info = sparse.linalg.cg(A, cp.ones(3), M=sparse.linalg.ilu0(A), maxiter=1)
    >>> print(x.round(6), info)
    [1.5 2.  1.5] 0
    """
    A = checked_matrix(A)
    backend = common_backend(None, {"A": A})
    with backend.scope():
        factors = canonical_copy(backend, A, _direct_dtype(A.dtype))
        factor_in_place(factors)
        return IncompleteLU(factors)
