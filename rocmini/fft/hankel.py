"""The fast Hankel transform (FFTLog): a circular convolution on a logarithmic grid."""

import math
import warnings
from typing import Any

import numpy as np
import scipy.special

from rocmini.runtime.arrays import checked_out
from rocmini.runtime.dispatch import locate
from rocmini.runtime.executor import Array

from .transforms import irfft, rfft


def fht(
    a: Any,
    dln: float,
    mu: float,
    offset: float = 0.0,
    bias: float = 0.0,
    *,
    out: Array | None = None,
) -> Array:
    """As `scipy.fft.fht`, along the last axis, on the device that holds `a`."""
    return _hankel("a", a, dln, mu, offset, bias, out, inverse=False)


def ifht(
    A: Any,
    dln: float,
    mu: float,
    offset: float = 0.0,
    bias: float = 0.0,
    *,
    out: Array | None = None,
) -> Array:
    """As `scipy.fft.ifht`, along the last axis, on the device that holds `A`."""
    return _hankel("A", A, dln, mu, offset, bias, out, inverse=True)


def _hankel(
    name: str,
    values: Any,
    dln: float,
    mu: float,
    offset: float,
    bias: float,
    out: Array | None,
    inverse: bool,
) -> Array:
    place, values = locate(name, values)
    if values.ndim == 0:
        raise IndexError(f"{name} must have at least one dimension")
    given, n = values, values.shape[-1]
    with place.scope():
        if bias:  # a power law, taken out before the convolution and put back after it
            signal_weights = np.exp(-bias * dln * (np.arange(n) - (n - 1) / 2))
            weights = signal_weights, signal_weights * math.exp(-bias * offset)
            before, after = (1 / weights[1], 1 / weights[0]) if inverse else weights
            values = values * place.upload(before)
        spectrum = rfft(values)
        spectrum *= place.upload(_kernel_spectrum(n, dln, mu, offset, bias, inverse))
        result = irfft(spectrum, n)[..., ::-1]
        result = result * place.upload(after) if bias else result
        if out is None:
            return result
        checked_out(place, name, out, result.shape, result.dtype, **{name: given})[...] = result
        return out


def _kernel_spectrum(
    n: int, dln: float, mu: float, offset: float, bias: float, inverse: bool
) -> np.ndarray:
    """`exp(-iω offset) U(bias + iω)`, with `U(z) = 2**z Γ((mu+1+z)/2) / Γ((mu+1-z)/2)`."""
    omega = 2 * np.pi / (n * dln) * np.arange(n // 2 + 1)
    z = bias + 1j * omega
    gammas = scipy.special.loggamma((mu + 1 + z) / 2) - scipy.special.loggamma((mu + 1 - z) / 2)
    u = np.exp(z * math.log(2) + gammas - 1j * omega * offset)
    if n % 2 == 0:
        u[-1] = u[-1].real
    if not np.isfinite(u[0]):  # at a pole of either gamma function their ratio may still exist
        u[0] = 2**bias * scipy.special.poch((mu + 1 - bias) / 2, bias)
    is_singular = u[0] == 0 if inverse else np.isinf(u[0])
    if is_singular:
        direction = "inverse transform" if inverse else "transform"
        warnings.warn(f"singular {direction}; consider changing the bias", stacklevel=4)
    if inverse:
        u[1:] = 1 / u[1:].conj()
        u[0] = 0 if is_singular else 1 / u[0].real
    elif is_singular:
        u[0] = 0
    return u
