"""Random matrices."""

import math
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from rocmini.runtime.dispatch import default_backend, device_of
from rocmini.runtime.executor import Backend
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import Integers, as_real
from rocmini.sparse._matrix.assembly import checked_shape, stored_dtype, values_in
from rocmini.sparse._matrix.matrix import class_for
from rocmini.sparse.base import sparray, spmatrix

from .common import as_requested_format, given_shape

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None
_MAX_SHUFFLED = 2**26  # NumPy's RandomState picks positions by shuffling all of them


def random_array(
    shape: Integers,
    *,
    density: float = 0.01,
    format: str | None = "coo",
    dtype: DTypeLike | None = None,
    rng: Seed = None,
    data_sampler: Callable[..., Any] | None = None,
    random_state: Seed = None,
    device: str | None = None,
) -> sparray:
    """SciPy's random matrix for the same seed, drawn on the host and then moved.

    It synchronizes.

    Parameters
    ----------
    shape : sequence of int
        One or two lengths.
    density : float
        The fraction of positions that hold an entry.
    format : {"coo", "csr", "csc", "ell"}
        The format of the result.
    dtype : dtype, optional
        The default is float64.
    rng : int or numpy.random.Generator, optional
        The source of randomness.
    data_sampler : callable, optional
        ``data_sampler(size=n)`` gives the values, on the host or the GPU. The default is uniform.
    random_state : int or numpy.random.RandomState, optional
        The legacy source. Past 2**26 positions it gives another matrix than SciPy's, which would
        need memory for them all. One of CuPy's generators, here or as `rng`, gives a seed.
    device : {"cpu", "gpu"}, optional
        The default is the GPU, if there is one.

    Returns
    -------
    sparray
        A new matrix. It may share the sampler's array.
    """
    sampler = data_sampler and (lambda size: data_sampler(size=size))
    shape, backend = checked_shape(shape, allow_vector=True), default_backend(device)
    return _random(shape, density, format, dtype, rng, random_state, sampler, backend, False)


def random(
    m: SupportsIndex,
    n: SupportsIndex | None,
    density: float = 0.01,
    format: str | None = "coo",
    dtype: DTypeLike | None = None,
    random_state: Seed = None,
    data_rvs: Callable[[int], Any] | None = None,
    *,
    rng: Seed = None,
    device: str | None = None,
) -> spmatrix:
    """`random_array` as a ``*_matrix``.

    It synchronizes.

    Parameters
    ----------
    m, n : int
        The rows and the columns.
    density, format, dtype, random_state
        As for `random_array`. As in SciPy, a seed given by position is `random_state`.
    data_rvs : callable, optional
        ``data_rvs(n)`` gives the values.
    rng, device
        As for `random_array`.

    Returns
    -------
    spmatrix
        A new matrix.
    """
    shape, backend = checked_shape(given_shape(m, n)), default_backend(device)
    return _random(shape, density, format, dtype, rng, random_state, data_rvs, backend, True)


def rand(
    m: SupportsIndex,
    n: SupportsIndex,
    density: float = 0.01,
    format: str | None = "coo",
    dtype: DTypeLike | None = None,
    random_state: Seed = None,
    *,
    rng: Seed = None,
    device: str | None = None,
) -> spmatrix:
    """`random` with uniform values.

    It may synchronize.

    Parameters
    ----------
    m, n, density, format, dtype, random_state, rng, device
        As for `random`.

    Returns
    -------
    spmatrix
        A new matrix.
    """
    return random(m, n, density, format, dtype, random_state, rng=rng, device=device)


def _on_host(seed: Any) -> Any:
    """Replaces a CuPy generator by a NumPy one, seeded with one draw from it."""
    if type(seed).__module__.startswith("cupy.random"):
        draw = seed.randint if hasattr(seed, "randint") else seed.integers
        return np.random.default_rng(draw(0, 2**31 - 1, 4).get())
    return seed


def _random(
    shape: tuple[int, ...],
    density: float,
    format: str | None,
    dtype: Any,
    rng: Any,
    random_state: Any,
    sampler: Any,
    backend: Backend,
    is_matrix: bool,
) -> Any:
    dtype, density = stored_dtype("dtype", dtype), as_real("density", density)
    rng, random_state = _on_host(rng), _on_host(random_state)
    is_legacy = rng is None and not isinstance(random_state, np.random.Generator)
    if is_legacy and math.prod(shape) > _MAX_SHUFFLED:
        seed = scipy.sparse.random_array((4,), density=1, dtype="u4", random_state=random_state)
        rng, random_state = np.random.default_rng(seed.data), None
    seeds = {"rng": rng, "random_state": random_state}
    drawn = scipy.sparse.random_array(
        shape,
        density=density,
        dtype=dtype,
        data_sampler=sampler and (lambda size: np.zeros(size)),  # its values may be on the GPU
        **{name: seed for name, seed in seeds.items() if seed is not None},
    )
    matrix = class_for("coo", is_matrix)(drawn, device=device_of(backend))
    if sampler:
        matrix.data = values_in(backend, sampler(drawn.nnz), dtype)
        matrix.check_format()
    return as_requested_format(matrix, format, "coo")
