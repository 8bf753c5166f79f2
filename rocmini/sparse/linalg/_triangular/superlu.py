"""SuperLU's factors, which solve on the host or on the GPU, whichever should be faster."""

import functools
from typing import Any

import numpy as np

from rocmini.runtime.arrays import check_numbers, readable
from rocmini.runtime.dispatch import device_of
from rocmini.runtime.executor import Array, ArrayLike, Backend, Executor
from rocmini.runtime.locating import locate
from rocmini.sparse._matrix.matrix import class_for
from rocmini.sparse.linalg._problem.operands import solver_dtype

from .choice import Choice


def check_rhs(name: str, b: Any, shape: tuple[int, int]) -> tuple[Backend, Array]:
    backend, b = locate(name, b)
    check_numbers(name, b)
    if b.ndim not in (1, 2) or len(b) != shape[0]:
        raise ValueError(
            f"dimension mismatch: A has shape {shape}, so {name} must have shape ({shape[0]},) or "
            f"({shape[0]}, k); got {b.shape}"
        )
    return backend, b


def solve_on_host(factors: Any, dtype: np.dtype, b: np.ndarray, trans: str = "N") -> np.ndarray:
    """Solves in the factors' precision, which is `dtype`."""
    working = solver_dtype(dtype, "F" if b.dtype.kind == "c" else None)
    if not b.size:
        return b.astype(working)
    if b.dtype.kind in "fc" and np.finfo(b.dtype).bits > np.finfo(dtype).bits:
        # Each column is scaled into the range of that precision, and back.
        scales = np.ldexp(1.0, np.frexp(abs(b).max(axis=0))[1].clip(-1000, 1000))
        return solve_on_host(factors, dtype, (b / scales).astype(working), trans) * scales
    if b.dtype.kind != "c" or dtype.kind == "c":
        return factors.solve(b.astype(dtype, copy=False), trans)
    x = np.empty(b.shape, working)
    x.real, x.imag = (solve_on_host(factors, dtype, part, trans) for part in (b.real, b.imag))
    return x


class SuperLU:
    """What `splu` and `spilu` return: ``Pr @ A @ Pc = L @ U``, as in SciPy.

    Attributes
    ----------
    shape : tuple of int
        The shape of A.
    nnz : int
        The number of entries in both factors.
    """

    def __init__(self, factors: Any, dtype: np.dtype, backend: Backend) -> None:
        self._factors, self._dtype, self._backend = factors, dtype, backend
        self.shape, self.nnz = factors.shape, factors.nnz
        self._choices: dict[Executor, Choice] = {}

    @functools.cached_property
    def L(self) -> Any:
        """The lower factor, as a ``csc_array`` on A's device."""
        return self._to_backend(self._factors.L)

    @functools.cached_property
    def U(self) -> Any:
        """The upper factor, as a ``csc_array`` on A's device."""
        return self._to_backend(self._factors.U)

    @property
    def perm_r(self) -> Array:
        """Row i of A is row ``perm_r[i]`` of ``L @ U``."""
        with self._backend.scope():
            return self._backend.upload(self._factors.perm_r.copy())

    @property
    def perm_c(self) -> Array:
        """Column j of A is column ``perm_c[j]`` of ``L @ U``."""
        with self._backend.scope():
            return self._backend.upload(self._factors.perm_c.copy())

    def _to_backend(self, matrix: Any) -> Any:
        with self._backend.scope():
            return class_for("csc", False)(matrix, device=device_of(self._backend), copy=True)

    def solve(self, rhs: ArrayLike, trans: str = "N") -> Array:
        """Solve ``A @ x = rhs``.

        The first solves synchronize, and run on the host. Once they have taken about as long as an
        analysis of the factors will, solves move to the GPU if that is faster, and then do not
        synchronize. The last bits of the result change at that point.

        Parameters
        ----------
        rhs : array_like
            A vector, or a block of them as columns.
        trans : {"N", "T", "H"}
            Solves with A, its transpose or its adjoint.

        Returns
        -------
        array
            A new one, on the device of `rhs`.
        """
        if trans not in ("N", "T", "H"):
            raise ValueError(f"trans must be N, T, or H; got {trans!r}")
        return self._solve(*check_rhs("rhs", rhs, self.shape), trans)

    def _solve(self, backend: Backend, b: Array, trans: str) -> Array:
        result = solver_dtype(np.promote_types(self._dtype, b.dtype))
        with backend.scope():
            b = readable(backend, b)
            if isinstance(backend, Executor) and b.size:
                if backend not in self._choices:
                    self._choices[backend] = Choice(backend, self._factors, self._dtype)
                if solver := self._choices[backend].solver(trans, result, b.size // len(b)):
                    return solver(b.astype(result, copy=False))
            x = solve_on_host(self._factors, self._dtype, backend.download(b), trans)
            return backend.upload(x.astype(result, copy=False))

    def __repr__(self) -> str:
        return f"<LU factors of shape {self.shape} and {self._dtype}, with {self.nnz} entries>"
