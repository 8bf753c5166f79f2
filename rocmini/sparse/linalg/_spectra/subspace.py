"""The search space of LOBPCG, whose basis stays orthonormal however its directions degenerate.

The rows of the basis are the constraints Y, the Ritz vectors X, the last steps P and the new
directions W. X and P come from orthonormal combinations, so only W needs orthogonalising.

See Duersch, Shao, Yang and Gu, "A robust and efficient implementation of LOBPCG", 2018.
"""

from typing import NamedTuple

import numpy as np

from rocmini.primitives.map import Map
from rocmini.primitives.random import uniform_random
from rocmini.primitives.reductions import real_parts
from rocmini.runtime.arrays import check_size
from rocmini.runtime.executor import Array, Executor
from rocmini.runtime.importing import scipy
from rocmini.sparse.linalg._basis.blocks import combine_rows, dot_rows
from rocmini.sparse.linalg._problem.actions import Action

_PASSES = 3  # of orthogonalisation, after which a direction that is still dependent is dropped
_INDEPENDENT = 1e-3  # the least part of a direction's square that lies outside the others' span
_INDEFINITE = -0.1  # such a part that rounding cannot explain

RESIDUALS = Map(
    "ritz_residuals",
    "R image, R weighted, raw float64 values, int64 length, float64 scale",
    "R residual",
    "residual = R((image - values[i / length] * weighted) * scale)",
)


class Pencil(NamedTuple):
    A: Action
    B: Action | None
    M: Action | None
    sign: int  # 1 for the smallest eigenvalues, and -1 for the largest
    scale: float  # brings the norm of A to about 1


class Subspace:
    """Starts from X, whose dependent rows are replaced. Random ones fill it up to `start_size`."""

    def __init__(
        self, pencil: Pencil, Y: Array, X: Array, start_size: int, rng: np.random.Generator
    ) -> None:
        self.pencil, self._backend = pencil, pencil.A.backend
        (self.k, n), self._dtype = X.shape, X.dtype
        check_size("the basis", shape := (len(Y) + max(3 * self.k, start_size), n))
        self._basis = self._backend.empty(shape, X.dtype)
        self._weighted = self._backend.empty(shape, X.dtype) if pencil.B else self._basis
        self._basis[: len(Y)] = Y
        self._first = first = self._orthonormalise(0, len(Y))  # the row where X starts
        self._images = self._backend.empty((shape[0] - first, n), X.dtype)
        self._basis[first : first + self.k] = X
        self._size = self._orthonormalise(first, self.k)  # of X and P together
        if (missing := start_size - self._size) > 0:
            noise = uniform_random(self._backend, rng, missing * n, X.dtype)
            self._basis[first + self._size :][:missing] = noise.reshape(missing, n)
            self._size += self._orthonormalise(first + self._size, missing)
        if self._size < self.k:
            raise ValueError(f"B must be positive definite, but has a rank of only {self._size}")
        self.refresh()

    @property
    def vectors(self) -> Array:
        return self._basis[self._first : self._first + self.k]

    @property
    def vectors_and_constraints(self) -> Array:
        return self._basis[: self._first + self.k]

    def _norms(self, rows: Array) -> np.ndarray:
        return np.sqrt(dot_rows(self._backend, rows, rows)[0].diagonal().real)

    def _dots(self, rows: slice) -> np.ndarray:
        """Of these rows with themselves and with all before them, in B's inner product."""
        return dot_rows(self._backend, self._basis[: rows.stop], self._weighted[rows])[0]

    def _weigh(self, rows: slice) -> None:
        if self.pencil.B:
            self.pencil.B.apply_to_block(self._basis[rows].T, self._weighted[rows].T)

    def _orthonormalise(self, start: int, count: int, known: np.ndarray | None = None) -> int:
        """Makes `count` rows nearly orthonormal, also to those before. Returns how many are left.

        One pass magnifies a nearly dependent direction, so that the next can resolve it. The first
        pass's dot products may be `known`.
        """
        floor = 100 * np.finfo(self._dtype).eps
        for turn in range(_PASSES) if count else ():
            self._weigh(rows := slice(start, start + count))
            dots = self._dots(rows) if turn or known is None else known
            _check_finite(dots, "X, Y, or a product with B or M")
            overlaps, gram = dots[:start], dots[start:]
            squares = abs(gram.diagonal())
            scales = np.where(squares > 0, squares, np.inf) ** -0.5
            outside = scales[:, None] * (gram - overlaps.conj().T @ overlaps) * scales
            parts, directions = np.linalg.eigh(outside)
            if parts[0] < _INDEFINITE:
                raise ValueError("B must be Hermitian and positive definite")
            is_done = parts[0] > _INDEPENDENT or turn == _PASSES - 1
            # Y must keep its span, so noise may not take the place of a row that depends on others.
            kept = parts > (_INDEPENDENT if is_done else -np.inf if start else floor)
            mixing = scales[:, None] * directions[:, kept] / np.sqrt(parts[kept].clip(floor))
            if not (count := mixing.shape[1]):
                return 0
            coefs, out = np.vstack([-overlaps @ mixing, mixing]), self._basis[start:][:count]
            combine_rows(self._backend, self._basis, coefs, out, in_place=True)
            if is_done:
                self._weigh(slice(start, start + count))
                break
        return count

    def _project(self, known: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The matrices of A and B in the first `size` vectors, with products after the `known`."""
        basis, weighted = self._basis[self._first :][:size], self._weighted[self._first :][:size]
        self.pencil.A.apply_to_block(basis[known:].T, self._images[known:size].T)
        columns = dot_rows(self._backend, basis, self._images[known:size], weighted[known:])
        _check_finite(columns, "a product with A")
        pair = np.zeros((2, size, size), columns.dtype)
        if known:
            pair[:, :known, :known] = self._projected, np.eye(known)
        pair[:, known:] = columns.conj().transpose(0, 2, 1)
        pair[:, :, known:] = columns
        stiffness, mass = (pair + pair.conj().transpose(0, 2, 1)) / 2
        return stiffness, mass

    def _rayleigh_ritz(self, known: int, size: int, moved: np.ndarray) -> None:
        """The new P spans what the new X lacks of the vectors that have `moved`."""
        (stiffness, mass), k, sign = self._project(known, size), self.k, self.pencil.sign
        eigh = scipy.linalg.get_lapack_funcs("hegvd" if mass.dtype.kind == "c" else "sygvd", [mass])
        values, ritz, info = eigh(sign * stiffness, mass)
        if info:
            raise ValueError("B must be Hermitian and positive definite")
        steps = np.linalg.qr(ritz[:, k:].conj().T @ mass[:, moved])[0]
        coefs = np.hstack([ritz[:, :k], ritz[:, k:] @ steps])
        self.values, self._size = sign * values[:k], coefs.shape[1]
        self._projected = coefs.conj().T @ stiffness @ coefs
        backend, first = self._backend, self._first
        combine_rows(backend, self._images, coefs, self._images[: self._size], in_place=True)
        if first:  # rounding errors along Y would grow, since they improve the values
            drift = dot_rows(backend, self._weighted[:first], self._basis[first:][:size])[0]
            coefs = np.vstack([-drift @ coefs, coefs])
        for block in (self._basis, self._weighted)[: 2 if self.pencil.B else 1]:
            combine_rows(backend, block, coefs, block[first:][: self._size], in_place=True)

    def refresh(self) -> None:
        """Recomputes the products, whose updates gather rounding errors."""
        self._weigh(slice(self._first, self._first + self._size))
        self._rayleigh_ritz(0, self._size, np.arange(self.k, min(self._size, 2 * self.k)))
        self.is_fresh = True
        self.length = self.weighted_length = 1.0  # the largest norms in X and in B @ X
        if self.pencil.B:
            self.length = self._norms(self.vectors).max()
            self.weighted_length = self._norms(self._weighted[self._first :][: self.k]).max()

    def residual_norms(self) -> np.ndarray:
        """It leaves the residuals, without the forces of the constraints, in the place of W."""
        backend, k, first, scale = self._backend, self.k, self._first, self.pencil.scale
        out = self._weighted[first + self._size :][:k]
        images, weighted = self._images[:k], self._weighted[first:][:k]
        if isinstance(backend, Executor):
            images, weighted, residuals = map(real_parts, (images, weighted, out))
            sizes = np.int64(residuals.size // k), np.float64(scale)
            RESIDUALS(
                backend, images, weighted, backend.upload_small(self.values), *sizes, residuals
            )
        else:
            out[...] = (images - self.values[:, None] * weighted) * scale
        if first:
            forces = dot_rows(backend, self._basis[:first], out)[0]
            coefs = np.vstack([-forces, np.zeros((self._size, k)), np.eye(k)])
            combine_rows(backend, self._weighted, coefs, out, in_place=True)
        if self.pencil.M or self.pencil.B:
            return self._norms(out) / scale
        # The residuals are W itself, so one wait serves their orthogonalisation too.
        self._residual_dots = self._dots(slice(first + self._size, first + self._size + k))
        return np.sqrt(self._residual_dots[-k:].diagonal().real) / scale

    def step(self, active: np.ndarray) -> bool:
        """Follows `residual_norms`. Returns false if those residuals give no new direction."""
        start, (_, B, M, *_) = self._first + self._size, self.pencil
        residuals, W = self._weighted[start:][: self.k], self._basis[start:][: len(active)]
        chosen, dots = residuals, None
        # They lie in W itself unless there is a B, and M needs them anywhere else.
        if len(active) < self.k or bool(B) != bool(M):
            chosen = self._backend.empty(W.shape, W.dtype) if M else W
            selection = np.eye(self.k)[:, active]
            combine_rows(self._backend, residuals, selection, chosen, in_place=not (M or B))
        if M:
            M.apply_to_block(chosen.T, W.T)
        elif not B:
            dots = self._residual_dots[np.append(np.arange(start), start + active)[:, None], active]
        if count := self._orthonormalise(start, len(active), dots):
            self._rayleigh_ritz(self._size, self._size + count, active)
            self.is_fresh = False
        return count > 0


def _check_finite(dots: np.ndarray, source: str) -> None:
    if not np.isfinite(dots).all():
        raise ValueError(f"{source} has NaN or infinity, or is too large")
