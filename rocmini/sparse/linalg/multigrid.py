"""Algebraic multigrid."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from rocmini.primitives.reductions import SUM_OF_SQUARES, any_true
from rocmini.primitives.segmented import segmented_reduce
from rocmini.runtime.arrays import to_device
from rocmini.runtime.cards.target import Target
from rocmini.runtime.executor import Array, ArrayLike, Backend, Executor
from rocmini.runtime.spec import Kernel, Step
from rocmini.runtime.versions import PICKLE_VERSION, check_version
from rocmini.runtime.waiting import FIRST_CALL, before_waiting
from rocmini.sparse._matrix.assembly import SparseLike
from rocmini.sparse._matrix.matrix import from_csr
from rocmini.sparse._matrix.operands import common_backend
from rocmini.sparse._spmv.csr_products import CsrConfig, first_product_kernels
from rocmini.sparse._spmv.operator import HostProducts, NativeOperator
from rocmini.sparse._spmv.update import Update, Variant, View
from rocmini.sparse._storage.entries import Csr

from ._krylov.cg import CG
from ._krylov.stages import Preconditioner, stage_kernels
from ._multigrid.aggregation import MAX_ROWS
from ._multigrid.choice import STABLE, Choice, choose
from ._multigrid.cycle import cycle
from ._multigrid.kernel_list import set_up_kernels
from ._problem.operands import canonical_copy, checked_matrix, solver_dtype
from ._problem.tolerances import DEFAULT_RTOL
from .krylov import bicgstab, cg

_MAX_MODES = 32
_DEFAULT_ITERATIONS = 1000


def amg(A: SparseLike | ArrayLike, *, near_nullspace: ArrayLike | None = None) -> "Multigrid":
    """An algebraic multigrid hierarchy for A, as a solver and a preconditioner.

    The method is chosen from the matrix: smoothed aggregation for diffusion and elasticity, and
    approximate ideal restriction (AIR) for convection. The set-up runs on the GPU, and
    synchronizes. Its result is bitwise reproducible.

    Parameters
    ----------
    A : sparse matrix or array_like
        Square, and like an operator of diffusion, convection or elasticity. It may be singular.
        A matrix that is not rocmini's is put on the device that a constructor would choose.
    near_nullspace : array_like, optional
        Of shape ``(n,)`` or ``(n, k)``, for k up to 32: vectors with ``A @ v`` near 0, such as the
        rigid-body modes of elasticity. The default is a constant vector or, if A has two or three
        unknowns at each node, one for each of them.

    Returns
    -------
    Multigrid
        An operator for ``M=``, in A's precision. It holds a copy of the values.

    Raises
    ------
    ValueError
        If an entry is not finite, or the diagonal has a zero in a row or column that is not empty.

    Warns
    -----
    RuntimeWarning
        If the cycle of every method amplifies the error, as it does if A is indefinite.

    References
    ----------
    Bell, Dalton and Olson, "Exposing fine-grained parallelism in algebraic multigrid methods",
    SIAM J. Sci. Comput., 2012.

    Manteuffel, Ruge and Southworth, "Nonsymmetric algebraic multigrid based on local approximate
    ideal restriction", SIAM J. Sci. Comput., 2018.

    Examples
    --------
    >>> A = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(999, 999))
    >>> x, info = sparse.linalg.amg(A).solve(cp.ones(999), rtol=1e-9)
    >>> print(x[499].round(1), info)
    125000.0 0
    """
    return Multigrid(A, near_nullspace)


class Multigrid(NativeOperator):
    """What `amg` returns. ``M @ b`` is one cycle, and ``print(M)`` gives the method and levels."""

    __module__ = "rocmini.sparse.linalg"

    def __init__(self, A: Any, near_nullspace: Any = None) -> None:
        A = checked_matrix(A)
        if A.shape[0] > MAX_ROWS:
            raise ValueError(f"A has {A.shape[0]} rows; the limit of amg is 2**30")
        backend = common_backend(None, {"A": A})
        with backend.scope():
            self._shape, self._A = A.shape, canonical_copy(backend, A, solver_dtype(A.dtype))
            backend.compile_ahead(_kernels, self._A.dtype, self._A._checked().indices.dtype)
            modes = _modes(backend, near_nullspace, A.shape[0], self._A.dtype)
            self._adopt(self._A, choose(self._A._stored(), modes), stacklevel=4)

    def _adopt(self, A: Any, choice: Choice, stacklevel: int) -> None:
        if (choice.rate or 0) > STABLE:
            message = (
                f"amg found no cycle that converges for A: the best multiplies the error by "
                f"{choice.rate:.3g}. A may be indefinite, or convection that is not stabilized. "
                "gmres may still converge with this preconditioner; if not, use splu"
            )
            warnings.warn(message, RuntimeWarning, stacklevel)
        A._backend().synchronize()  # other streams may use it at once
        self._A, self._choice = A, choice
        self._levels = {False: choice.hierarchy.levels}  # the key is whether they are the adjoints

    @property
    def dtype(self) -> np.dtype:
        """The hierarchy's dtype. A cycle computes in the wider of this and its vector's."""
        return self._A.dtype

    @property
    def operator_complexity(self) -> float:
        """The number of entries on all levels, divided by that of A."""
        return sum(entries for _, entries in self._sizes()) / max(1, self._A.nnz)

    def solve(
        self,
        b: ArrayLike,
        x0: ArrayLike | None = None,
        *,
        rtol: float = DEFAULT_RTOL,
        maxiter: int | None = None,
    ) -> tuple[Array, int]:
        """Solve ``A @ x = b`` with this preconditioner: by `cg` if A is Hermitian, else `bicgstab`.

        Parameters
        ----------
        b, x0, rtol
            As for `cg`.
        maxiter : int, optional
            The maximum number of iterations. The default is 1000.

        Returns
        -------
        x, info
            As for `cg`. It also synchronizes as `cg` does.
        """
        maxiter = _DEFAULT_ITERATIONS if maxiter is None else maxiter
        method = cg if self._choice.is_hermitian else bicgstab
        return method(self._A, b, x0, rtol=rtol, maxiter=maxiter, M=self)

    def update(self, A: SparseLike | ArrayLike) -> None:
        """Recompute the hierarchy for new values, keeping the aggregates and sparsity patterns.

        It synchronizes. If the strong connections have changed, call `amg` again instead.
        It makes a new set-up if the method is AIR, or if the old aggregates no longer converge.

        Parameters
        ----------
        A : sparse matrix or array_like
            With the sparsity pattern of the original. If an error is raised, nothing changes.
        """
        A, backend = checked_matrix(A), self._backend()
        if not np.can_cast(solver_dtype(A.dtype), self.dtype, "same_kind"):
            raise TypeError(f"A is {A.dtype}, but the hierarchy is {self.dtype}")
        with backend.scope():
            old, new = self._A._stored(), canonical_copy(backend, A, self.dtype)._stored()
            if new.pattern is not old.pattern and not _same_pattern(old, new):
                raise ValueError(
                    f"A's pattern has changed: it has shape {new.shape} and {new.data.size} "
                    f"entries, and had {old.shape} and {old.data.size}; call amg(A) again"
                )
            matrix = from_csr(old._replace(data=new.data), False, False)
            modes, known = self._choice.modes, self._choice.hierarchy.coarsenings
            self._adopt(matrix, choose(matrix._stored(), modes, known), stacklevel=3)

    def _backend(self) -> Backend:
        return self._A._backend()

    def _apply_cycle(self, x: Array, view: View) -> Array:
        xp, levels = self._backend().xp, self._levels
        x = x.astype(np.promote_types(x.dtype, self.dtype), copy=False)
        if x.size == 0:
            return x
        if view.transposed not in levels:
            before_waiting(FIRST_CALL)
            adjoints = [level.adjoint() for level in levels[False]]
            self._backend().synchronize()
            levels[True] = adjoints
        self._backend().hold(levels)
        x = xp.ascontiguousarray(x)
        if view.transposed != view.conjugated and self.dtype.kind == "c":
            return cycle(levels[view.transposed], x.conj()).conj()
        return cycle(levels[view.transposed], x)

    def _launch(self, executor: Executor, update: Update) -> None:
        update.finish(executor, self._apply_cycle(update.x, update.view))

    def _on_host(self) -> HostProducts:
        return HostProducts(self._apply_cycle)

    def _sizes(self) -> list[tuple[int, int]]:
        matrices = (level.A.matrix for level in self._levels[False])
        return [(A.shape[0], A.data.size) for A in matrices]

    def __getstate__(self) -> dict[str, Any]:
        modes = self._backend().download(self._choice.modes).T
        return {"version": PICKLE_VERSION, "A": self._A, "near_nullspace": modes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, self)
        Multigrid.__init__(self, state["A"], state["near_nullspace"])

    def __repr__(self) -> str:
        levels = len(self._sizes())
        return f"<multigrid of shape {self.shape} and {self.dtype}, with {levels} levels>"

    def __str__(self) -> str:
        lines = [self._choice.hierarchy.method, f"{'level':5}{'rows':>13}{'entries':>15}"]
        lines += [f"{i:5}{n:13,}{entries:15,}" for i, (n, entries) in enumerate(self._sizes())]
        lines.append(f"operator complexity {self.operator_complexity:.2f}")
        if self._choice.hierarchy.has_stalled:
            lines.append("coarsening stalled, so the last level is only smoothed")
        if (rate := self._choice.rate) is not None:
            verdict = ", so it diverges" * (rate > STABLE)
            lines.append(f"a cycle multiplies the error by about {rate:.2f}{verdict}")
        return "\n".join(lines)


def _kernels(dtype: np.dtype, index: np.dtype, target: Target) -> Iterator[Kernel | Step]:
    """Those of the set-up, and then of `cg`, which most often follows."""
    yield from set_up_kernels(dtype, index, target)
    yield SUM_OF_SQUARES.kernel(np.dtype(float), "scale", R=np.finfo(dtype).dtype)
    yield from stage_kernels(CG, Preconditioner.OTHER, dtype, target)
    variant = Variant(dtype, dtype, plain=True, dots=True)
    yield from first_product_kernels(variant, CsrConfig.plain(target, index), target)


def _same_pattern(old: Csr, new: Csr) -> bool:
    pairs = zip(old.pattern.arrays, new.pattern.arrays)
    return all(a.shape == b.shape and not any_true(old.backend, a != b) for a, b in pairs)


def _modes(backend: Backend, given: Any, rows: int, dtype: np.dtype) -> Array | None:
    """The near-nullspace vectors as rows, each scaled to a maximum norm of 1."""
    if given is None:
        return None
    modes = to_device(backend, "near_nullspace", given)
    count = math.prod(modes.shape[1:])
    if modes.ndim not in (1, 2) or len(modes) != rows or not 0 < count <= _MAX_MODES:
        raise ValueError(
            f"near_nullspace must have shape ({rows},) or ({rows}, k), for k from 1 to "
            f"{_MAX_MODES}; got {modes.shape}"
        )
    if modes.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError("near_nullspace is complex, but A is real")
    modes = (modes.T if modes.ndim == 2 else modes[None]).astype(dtype, order="C")
    for mode in modes if rows else ():
        largest = float(segmented_reduce(backend, abs(mode), None, np.maximum)[0])
        if not 0 < largest < np.inf:
            raise ValueError("near_nullspace has a vector that is zero, or is not finite")
        mode.view(dtype.char.lower())[...] /= largest  # a complex division could overflow
    return modes
