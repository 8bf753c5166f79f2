"""The action of the matrix exponential."""

import cmath
from typing import Any

import numpy as np

from rocmini.runtime.arrays import check_size
from rocmini.runtime.dispatch import device_of
from rocmini.runtime.executor import ArrayLike
from rocmini.runtime.integers import as_integer, as_real
from rocmini.runtime.locating import locate
from rocmini.sparse._matrix.assembly import SparseLike
from rocmini.sparse._matrix.matrix import class_for
from rocmini.sparse._matrix.operands import as_matrix, is_any_sparse, is_array_class
from rocmini.sparse._matrix.snapshot import Snapshot

from ._problem.actions import Action, SolveContext, backend_of
from ._problem.operands import OperatorLike, check_square, checked_operator, is_stored, solver_dtype
from ._taylor.stepping import Stepper, check_reach, shift_and_rate
from ._taylor.terms import Generator

_DEFAULT_TIMES = 50  # as in `numpy.linspace`


def expm_multiply(
    A: OperatorLike,
    B: ArrayLike | SparseLike,
    start: float | None = None,
    stop: float | None = None,
    num: int | None = None,
    endpoint: bool | None = None,
    traceA: complex | None = None,
) -> Any:
    """``expm(A) @ B``, or ``expm(t * A) @ B`` at evenly spaced times, without forming ``expm``.

    It takes steps of a Taylor series, and synchronizes once in each. The number of products with A
    is about 6 times the norm of ``t * A`` in double precision.

    Parameters
    ----------
    A : Operator, sparse matrix or array_like
        Square. An operator needs no ``rmatvec``.
    B : array_like or sparse matrix
        A vector, or a block of them as columns. Each column is accurate relative to its own norm.
    start, stop, num, endpoint : optional
        The times, as for `numpy.linspace`. There must be at least two.
    traceA : complex, optional
        The trace of an operator, which is otherwise estimated. It affects only the speed.

    Returns
    -------
    array or sparse matrix
        On B's device. With times, it is dense, has a first axis for them, and is in double
        precision. Without them, it is CSR if B is sparse.

    Raises
    ------
    ValueError
        If A or B is not finite, or the norm of ``t * A`` is over 1e8.
    OverflowError
        If the result is too large for its dtype.

    References
    ----------
    Al-Mohy and Higham, "Computing the action of the matrix exponential, with an application to
    exponential integrators", SIAM J. Sci. Comput., 2011.

    Examples
    --------
    >>> A = sparse.csr_array([[0.0, 1.0], [0.0, 0.0]])
    >>> print(sparse.linalg.expm_multiply(A, cp.ones(2), 0, 2, 3))
    [[1. 1.]
     [2. 1.]
     [3. 1.]]
    """
    check_square(A := checked_operator("A", A))
    is_grid = any(value is not None for value in (start, stop, num, endpoint))
    times = _times(start, stop, num, endpoint) if is_grid else np.ones(1)
    given, n = B, A.shape[0]
    if is_sparse := is_any_sparse(B):
        with (backend := backend_of(A)).scope():
            B = as_matrix(backend, B).toarray()
    block = locate("B", B)[1]
    if block.ndim not in (1, 2) or len(block) != n:
        raise ValueError(f"shapes of A {tuple(A.shape)} and B {block.shape} are incompatible")
    dtype = solver_dtype(getattr(A, "dtype", None), block.dtype, *"d" * is_grid)
    context = SolveContext.of(A, "B", None if is_sparse else block)  # a sparse B follows A
    check_size("the result", shape := (len(times), *block.shape))
    with context.backend.scope(), np.errstate(all="ignore"):
        action, state = context.action("A", A), context.copy_in("B", block, dtype)
        result = context.backend.empty(shape, dtype) if is_grid else state
        if state.size:
            generator = Generator.of(action)
            shift, rate = shift_and_rate(generator, _trace(action, traceA, dtype), dtype)
            check_reach(abs(times).max(), rate)
            # Steps lead away from 0, since a step back would magnify what has decayed.
            order = np.argsort(abs(times), kind="stable")
            for side in filter(len, (order[times[order] < 0], order[times[order] >= 0])):
                moving = state.copy() if is_grid else state
                stepper = Stepper(generator, shift, rate, moving.reshape(n, -1))
                for at, interval in zip(side.tolist(), np.diff(times[side], prepend=0).tolist()):
                    stepper.advance(interval)
                    if is_grid:
                        result[at] = moving
        result = context.to_caller(result)
        if is_sparse and not is_grid:
            kind = class_for("csr" if block.ndim == 2 else "coo", not is_array_class(given))
            return kind(result, device=device_of(context.backend))
        return result


def _times(start: Any, stop: Any, num: Any, endpoint: Any) -> np.ndarray:
    ends = as_real("start", start), as_real("stop", stop)
    if not np.isfinite(ends).all():
        raise ValueError(f"start and stop must be finite; got {ends}")
    if (count := _DEFAULT_TIMES if num is None else as_integer("num", num)) < 2:
        raise ValueError(f"num must be at least 2; got {count}")
    check_size("the times", (count,))
    return np.linspace(*ends, count, endpoint is None or bool(endpoint))


def _trace(A: Action, given: Any, dtype: np.dtype) -> complex | None:
    if given is None and is_stored(A.operator) and not isinstance(A.operator, Snapshot):
        given = A.operator.trace()
    if given is None:
        return None
    if not cmath.isfinite(trace := complex(given)):
        raise ValueError(f"the trace of A must be finite; got {trace}")
    return trace if dtype.kind == "c" else trace.real
