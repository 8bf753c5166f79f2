"""Small Schur forms on the host. In a real one, a 2 × 2 block holds a conjugate pair."""

from typing import NamedTuple

import numpy as np

from rocmini.runtime.importing import scipy

from .lanczos import arpack_error

# A coupling between equal values is noise up to these multiples of T's error, and of its rounding.
_ERRORS, _ROUNDINGS = 2, 400


class Schur(NamedTuple):
    """`H @ Z = Z @ T`, with the values in the order of T's diagonal."""

    T: np.ndarray
    Z: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, H: np.ndarray) -> "Schur":
        gees = scipy.linalg.get_lapack_funcs("gees", [H])
        T, _, *parts, Z, _, info = gees(lambda *_: None, H, lwork=64 * len(H))
        if info:
            raise arpack_error("the Schur form of the projected matrix did not converge")
        return cls(T, Z, _joined(parts))

    def with_partners(self, chosen: np.ndarray) -> np.ndarray:
        """Flags the chosen values, and the other halves of their blocks."""
        flags, pairs = np.zeros(len(self.T), bool), np.flatnonzero(self.T.diagonal(-1))
        flags[chosen] = True
        flags[pairs] = flags[pairs + 1] = flags[pairs] | flags[pairs + 1]
        return flags

    def led_by(self, chosen: np.ndarray) -> tuple["Schur", int]:
        """The chosen values and their partners first, and their number."""
        flags = self.with_partners(chosen)
        trsen = scipy.linalg.get_lapack_funcs("trsen", [self.T])
        # It declines to swap values that are too close to tell apart, which does no harm.
        T, Z, *parts, count, _, _, _ = trsen(flags, self.T, self.Z, "N")
        count += bool(0 < count < len(T) and T[count, count - 1])
        return Schur(T, Z, _joined(parts)), count


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0]


def conditions(T: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues, and by how much each magnifies a perturbation."""
    values, left, right = scipy.linalg.eig(T, left=True, check_finite=False)
    return values, 1 / abs((left.conj() * right).sum(axis=0)).clip(np.finfo(float).eps)


def eigenvectors(T: np.ndarray, error: float) -> tuple[np.ndarray, np.ndarray]:
    """The values, and unit vectors. A repeated value keeps its independent vectors.

    LAPACK would divide the noise that couples them by the noise between the values.
    """
    size, is_real, T = len(T), T.dtype.kind == "f", T.copy()
    tiny = np.finfo(float).eps * (abs(T).max() or 1)
    noise, rotation = max(_ERRORS * error, _ROUNDINGS * tiny), np.eye(size)
    for i in np.flatnonzero(T.diagonal(-1)).tolist():  # noise can make a double value a pair
        T[i + 1, i] *= max(abs(T[i + 1, i]), abs(T[i, i + 1])) > noise
    pairs = np.flatnonzero(T.diagonal(-1))
    if is_real:
        T, rotation = scipy.linalg.rsf2csf(T, rotation, check_finite=False)
    values, vectors = T.diagonal().copy(), np.eye(size, dtype=complex)
    for i in reversed(range(size - 1)):
        later = vectors[i + 1 :, i + 1 :]
        later /= np.linalg.norm(later, axis=0)
        pulls, gaps = T[i, i + 1 :] @ later, values[i + 1 :] - values[i]
        pulls[(abs(gaps) <= noise) & (abs(pulls) <= noise)] = 0
        vectors[i, i + 1 :] = pulls / np.where(abs(gaps) < tiny, tiny, gaps)
    vectors = rotation @ vectors
    if is_real:
        is_single = ~np.isin(np.arange(size), [*pairs, *(pairs + 1)])
        values[is_single], vectors[:, is_single] = (
            values[is_single].real,
            vectors[:, is_single].real,
        )
        values[pairs + 1], vectors[:, pairs + 1] = values[pairs].conj(), vectors[:, pairs].conj()
    return values, vectors / np.linalg.norm(vectors, axis=0)
