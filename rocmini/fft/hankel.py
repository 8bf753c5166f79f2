"""The fast Hankel transform (FFTLog): a circular convolution on a logarithmic grid."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.arrays import checked_out, readable
from rocmini.runtime.cache import kept_table
from rocmini.runtime.executor import Array, ArrayLike
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import as_real
from rocmini.runtime.locating import locate

from .transforms import irfft, rfft


def fht(
    a: ArrayLike,
    dln: float,
    mu: float,
    offset: float = 0.0,
    bias: float = 0.0,
    *,
    out: Array | None = None,
) -> Array:
    """The fast Hankel transform along the last axis, as ``scipy.fft.fht``.

    Parameters
    ----------
    a : array_like
        Real samples on a logarithmic grid.
    dln : float
        The grid's spacing.
    mu : float
        The order of the Bessel function.
    offset : float
        The logarithm of the product of the two grids' centres; see ``fhtoffset``.
    bias : float
        The exponent of a power law that is taken out during the transform.
    out : array, optional
        Receives the result. It must not overlap `a`.

    Returns
    -------
    array
        On the device of `a`. It is `out`, or new.

    Notes
    -----
    It synchronizes to build its tables for new parameters, and to read one that is a 0-d GPU array.

    References
    ----------
    A. J. S. Hamilton, "Uncorrelated modes of the nonlinear power spectrum", arXiv:astro-ph/9905191,
    1999. Its appendix describes FFTLog.
    """
    return _hankel("a", a, out, False, dln=dln, mu=mu, offset=offset, bias=bias)


def ifht(
    A: ArrayLike,
    dln: float,
    mu: float,
    offset: float = 0.0,
    bias: float = 0.0,
    *,
    out: Array | None = None,
) -> Array:
    """The inverse fast Hankel transform along the last axis, as ``scipy.fft.ifht``.

    Parameters
    ----------
    A : array_like
        Real samples on a logarithmic grid.
    dln, mu, offset, bias, out
        As for `fht`.

    Returns
    -------
    array
        On the device of `A`. It is `out`, or new.
    """
    return _hankel("A", A, out, True, dln=dln, mu=mu, offset=offset, bias=bias)


class _Grid(NamedTuple):
    n: int
    inverse: bool
    dln: float
    mu: float
    offset: float
    bias: float


def _hankel(name: str, given: Any, out: Array | None, inverse: bool, **numbers: Any) -> Array:
    backend, given = locate(name, given)
    if given.ndim == 0:
        raise IndexError(f"{name} must have at least one dimension")
    grid = _Grid(given.shape[-1], inverse, **{k: as_real(k, v) for k, v in numbers.items()})
    with backend.capturable(given):
        x = readable(backend, given)
        spectrum = rfft(x * kept_table(backend, _weights, grid, True) if grid.bias else x)
        if _zero_frequency(grid) == 0 if inverse else np.isinf(_zero_frequency(grid)):
            direction = "inverse transform" if inverse else "transform"
            warnings.warn(f"singular {direction}; consider changing the bias", stacklevel=3)
        spectrum *= kept_table(backend, _kernel_spectrum, grid)
        result = irfft(spectrum, grid.n)[..., ::-1]
        if grid.bias:
            result *= kept_table(backend, _weights, grid, False)
        if out is None:
            return result
        checked_out(backend, name, out, result.shape, result.dtype, **{name: given})[...] = result
        return out


def _weights(grid: _Grid, is_first: bool) -> np.ndarray:
    """A power law, taken out before the convolution and put back after it."""
    weights = np.exp(-grid.bias * grid.dln * (np.arange(grid.n) - (grid.n - 1) / 2))
    if is_first == grid.inverse:
        weights *= math.exp(-grid.bias * grid.offset)
    return 1 / weights if grid.inverse else weights


def _mellin(grid: _Grid, omega: np.ndarray) -> np.ndarray:
    """`exp(-iω offset) U(bias + iω)`, with `U(z) = 2**z Γ((mu+1+z)/2) / Γ((mu+1-z)/2)`."""
    mu, z = grid.mu, grid.bias + 1j * omega
    gammas = scipy.special.loggamma((mu + 1 + z) / 2) - scipy.special.loggamma((mu + 1 - z) / 2)
    return np.exp(z * math.log(2) + gammas - 1j * omega * grid.offset)


def _zero_frequency(grid: _Grid) -> float:
    """U(bias). At a pole of either gamma function their ratio may still exist."""
    if np.isfinite(u := _mellin(grid, np.zeros(1))[0]):
        return u.real
    return 2**grid.bias * scipy.special.poch((grid.mu + 1 - grid.bias) / 2, grid.bias)


def _kernel_spectrum(grid: _Grid) -> np.ndarray:
    u = _mellin(grid, 2 * np.pi / (grid.n * grid.dln) * np.arange(grid.n // 2 + 1))
    if grid.n % 2 == 0:
        u[-1] = u[-1].real
    first = _zero_frequency(grid)
    if grid.inverse:
        u[1:], u[0] = 1 / u[1:].conj(), 1 / first if first else 0
    else:
        u[0] = 0 if np.isinf(first) else first
    return u
