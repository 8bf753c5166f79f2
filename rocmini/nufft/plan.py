"""A plan: points and a shape, prepared for any number of transforms."""

import functools
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rocmini import fft
from rocmini.fft.engine import (
    Kind,
    Request,
    along_axes,
    along_one_axis,
    execute,
    likely_problem,
    padded_length,
    schedule_of,
    variants,
)
from rocmini.primitives.reductions import any_true, first_true
from rocmini.runtime.arrays import check_numbers, check_size, checked_out, readable
from rocmini.runtime.cache import Cache, check_room
from rocmini.runtime.cards.target import Target
from rocmini.runtime.deferring import current
from rocmini.runtime.dispatch import default_backend, device_of
from rocmini.runtime.executor import Array, ArrayLike, Executor
from rocmini.runtime.integers import Integers, as_integers, as_real
from rocmini.runtime.locating import locate, require_same_device
from rocmini.runtime.spec import Step
from rocmini.runtime.versions import PICKLE_VERSION, check_version
from rocmini.runtime.waiting import before_waiting

from . import _stored
from ._gridding import MIN_EPS, gridding_for, turns_of
from ._tiled import Tiled

_MAX_POINTS, _MAX_MODES_PER_AXIS, _MAX_MODES = 2**30, 2**26, 2**32


class BadPoint(ValueError):
    """A coordinate is not finite. The arguments are its row and its column."""

    def __str__(self) -> str:
        return f"points has a NaN or an infinity in row {self.args[0]}"


class Plan:
    """Non-uniform FFTs between modes on a grid and values at scattered points.

    Along an axis of length n, index i is the mode ``k = i - n // 2``.

    Parameters
    ----------
    points : array_like
        Of shape ``(M, d)``, for d of 1, 2 or 3, in radians. The plan copies them, and runs on their
        device.
    shape : int or sequence of int
        The modes along each of the d axes.
    eps : float
        The relative error to aim at: from 1e-6 in single precision, and from 1e-14 in double.
    dtype : {complex64, complex128}
        Of the results. Inputs are converted to it.

    Attributes
    ----------
    shape, eps, dtype
        As given.

    Notes
    -----
    Making a plan synchronizes. Every run gives the same bits, and a plan can be pickled.
    The method is FINUFFT's, but with a spreading kernel that is fitted to a Kaiser-Bessel window.

    References
    ----------
    A. Barnett, J. Magland and L. af Klinteberg, "A parallel nonuniform fast Fourier transform
    library based on an 'exponential of semicircle' kernel", SIAM J. Sci. Comput. 41, 2019.

    Examples
    --------
    >>> plan = rocmini.nufft.Plan(cp.asarray([[0.0], [cp.pi / 3]]), 3)
    >>> print(plan.forward(cp.ones(3)).real.round(4))
    [3. 2.]
    """

    __module__ = "rocmini.nufft"

    def __init__(
        self,
        points: ArrayLike,
        shape: Integers,
        *,
        eps: float = 1e-6,
        dtype: DTypeLike = np.complex64,
    ) -> None:
        backend, given = locate("points", points)
        self.shape, self.eps = as_integers("shape", shape), as_real("eps", eps)
        self.dtype, self._backend = np.dtype(dtype), backend
        _check_problem(given, self.shape, self.eps, self.dtype)
        xp, real, count = backend.xp, np.dtype(self.dtype.char.lower()), len(given)
        gridding = gridding_for(self.shape, count, self.eps, self.dtype)
        self._cells, self._axes = gridding.cells, tuple(range(-len(self.shape), 0))
        if not backend.on_gpu:  # a GPU's allocator refuses at once by itself
            check_room(backend, cells := math.prod(self._cells), cells * self.dtype.itemsize)
        backend.compile_ahead(_transform_steps, self.shape, self._cells, self.dtype)
        with backend.scope():
            wide = np.float32 if given.dtype.char == "f" else np.float64
            self._points = readable(backend, given).astype(wide).reshape(count, len(self.shape))
            if (at := first_true(backend, ~xp.isfinite(self._points))) is not None:
                raise BadPoint(*divmod(at, len(self.shape)))
            self._correction = gridding.correction(backend, self.shape, real)
            is_small = count * gridding.taps <= _stored.MAX_ENTRIES
            engine: Any = _stored.StoredMatrix if is_small else _stored.BlockwiseMatrix
            if isinstance(backend, Executor) and not (
                is_small and gridding.taps <= _stored.MAX_TAPS
            ):
                engine = Tiled
            self._engine: Any = engine(backend, gridding, self._points, real) if count else None
            backend.synchronize()  # other streams may use it at once
        self._filters: dict[bool, tuple[Array, Array]] = {}  # by whether there are weights
        self._cache = Cache(sys.maxsize)  # a private cache specializes the FFTs at once

    def forward(self, f: ArrayLike, *, out: Array | None = None) -> Array:
        """The sum of ``f[k] * exp(-1j * k @ points[j])`` over the modes k, at each point j.

        Parameters
        ----------
        f : array_like
            Of shape ``(..., *shape)``.
        out : array, optional
            Receives the result.

        Returns
        -------
        array
            Of shape ``(..., M)``. It is `out`, or new.
        """
        if current.tape is not None:
            return current.tape.unfused(self.forward, (f,), {"out": out})
        return self._run_batch("f", f, self.shape, (len(self._points),), out, self._interpolate)

    def adjoint(self, c: ArrayLike, *, out: Array | None = None) -> Array:
        """The sum of ``c[j] * exp(1j * k @ points[j])`` over the points j, for each mode k.

        Parameters
        ----------
        c : array_like
            Of shape ``(..., M)``.
        out : array, optional
            Receives the result.

        Returns
        -------
        array
            Of shape ``(..., *shape)``. It is `out`, or new.
        """
        if current.tape is not None:
            return current.tape.unfused(self.adjoint, (c,), {"out": out})
        return self._run_batch("c", c, (len(self._points),), self.shape, out, self._spread)

    def normal(self, f: ArrayLike, weights: ArrayLike | None = None) -> Array:
        """``adjoint(weights * forward(f))``, by Toeplitz embedding: one zero-padded FFT filter.

        Parameters
        ----------
        f : array_like
            Of shape ``(..., *shape)``.
        weights : array_like, optional
            One for each point.

        Returns
        -------
        array
            A new array with the shape of f.

        Notes
        -----
        The filter costs ``2**d`` adjoints, and is kept for the latest weights. With weights, each
        call synchronizes to check whether they have changed.
        """
        if current.tape is not None:
            return current.tape.unfused(self.normal, (f, weights))

        with self._backend.capturable(self):
            checked = None if weights is None else self._check_input("weights", weights)
        count = len(self._points)
        if checked is not None and checked.shape != (count,):
            raise ValueError(f"weights must have shape ({count},); got {checked.shape}")

        def filtered(modes: Array, out: Array) -> None:
            h = self._filter(checked)
            if not isinstance(self._backend, Executor):
                whole = fft.spectral_filter(modes, h, self._axes, s=h.shape)
                out[...] = whole[(..., *map(slice, self.shape))]
                return
            request = along_axes(Kind("fftn"), modes.shape, self.dtype, h.shape, self._axes, None)
            request = variants.filtered(request, self.shape)
            execute(self._backend, request, modes, out, self._cache, factors={"h": h})

        return self._run_batch("f", f, self.shape, self.shape, None, filtered)

    def _check_input(self, name: str, value: Any) -> Array:
        array = require_same_device(self._backend, "the plan", name, value)
        check_numbers(name, array)
        return readable(self._backend, array)

    def _run_batch(
        self,
        name: str,
        value: Any,
        given: tuple[int, ...],
        made: tuple[int, ...],
        out: Array | None,
        job: Callable[[Array, Array], None],
    ) -> Array:
        """`job` gets one axis of transforms, and a C-ordered result to fill."""
        backend = self._backend
        with backend.capturable(self):
            x = self._check_input(name, value)
            if x.shape[-len(given) :] != given:
                raise ValueError(f"{name} has shape {x.shape}, which must end in {given}")
            batch = x.shape[: -len(given)]
            check_size("the fine grids", (count := math.prod(batch), *self._cells))
            check_size("the result", shape := (*batch, *made))
            if out is not None:
                checked_out(backend, name, out, shape, self.dtype, **{name: x})
            is_direct = out is not None and out.flags.c_contiguous
            result: Array = out if is_direct else backend.empty(shape, self.dtype)
            if count and self._engine:
                x = x.astype(self.dtype, copy=False).reshape(count, *given)
                job(x, result.reshape(count, *made))
            else:
                result[...] = 0
            if out is None or is_direct:
                return result
            out[...] = result
            return out

    def _interpolate(self, modes: Array, samples: Array) -> None:
        grids = self._grids(len(modes))
        request = _to_grids(modes.shape, self._cells, self.dtype)
        execute(
            self._backend, request, modes, grids, self._cache, factors={"pre": self._correction}
        )
        self._engine.interpolate(grids.reshape(len(modes), -1), samples)

    def _spread(self, samples: Array, modes: Array) -> None:
        backend, grids = self._backend, self._grids(len(modes))
        self._engine.spread(samples, grids.reshape(len(modes), -1))
        if not isinstance(backend, Executor):
            whole = fft.ifftn(grids, axes=self._axes, norm="forward")
            kept = np.ix_(*(np.arange(n) - n // 2 for n in self.shape))
            modes[...] = whole[(..., *kept)] * self._correction
            return
        *others, last = _to_modes(grids.shape, self.shape, self.dtype)
        for request in others:
            grids = execute(backend, request, grids, None, self._cache)
        execute(backend, last, grids, modes, self._cache, factors={"post": self._correction})

    def _grids(self, count: int) -> Array:
        """Allocates the fine grids. The batch is their first axis, whatever the memory order."""
        if not self._engine.INTERLEAVES:
            return self._backend.empty((count, *self._cells), self.dtype)
        grids = self._backend.empty((*self._cells, count), self.dtype)
        return grids.transpose(-1, *range(len(self._cells)))

    def _filter(self, weights: Any) -> Array:
        backend, known = self._backend, self._filters.get(has_weights := weights is not None)
        if known is None or has_weights:
            before_waiting("it builds a filter, or compares the weights with those of the last")
        if known is None or (has_weights and any_true(backend, weights != known[0])):
            known = weights.copy() if has_weights else None, self._toeplitz(weights)
            backend.synchronize()  # other streams may use it at once
            self._filters[has_weights] = known
        return known[1]

    def _toeplitz(self, weights: Array | None) -> Array:
        """The spectrum of the point spread function. Each shifted adjoint gives one corner."""
        xp, lengths = self._backend.xp, [padded_length(2 * n) for n in self.shape]
        response = xp.zeros(lengths, self.dtype)
        angles = [2 * np.pi * turns_of(xp, x) for x in self._points.T]
        for sides in itertools.product((False, True), repeat=len(lengths)):
            shifts = [n // 2 - n * is_below for n, is_below in zip(self.shape, sides)]
            phases = sum(angle * shift for angle, shift in zip(angles, shifts))
            samples = xp.exp(1j * phases)
            corner = (slice(-n, None) if below else slice(n) for n, below in zip(self.shape, sides))
            samples = samples if weights is None else samples * weights
            response[tuple(corner)] = self.adjoint(samples)
        request = along_axes(Kind("fftn"), response.shape, self.dtype, None, None, None)
        h = execute(self._backend, request, response, None, self._cache, in_place=True)
        return h if weights is not None and weights.dtype.kind == "c" else h.real.copy()

    def __getstate__(self) -> dict[str, Any]:
        points, device = self._backend.download(self._points), device_of(self._backend)
        arguments = {"shape": self.shape, "eps": self.eps, "dtype": self.dtype.name}
        return {"version": PICKLE_VERSION, "points": points, "device": device, **arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, self)
        points = _restore_points(state["points"], state["device"])
        Plan.__init__(self, points, state["shape"], eps=state["eps"], dtype=state["dtype"])

    def __repr__(self) -> str:
        return (
            f"<nufft.Plan of {len(self._points)} points and {self.shape} modes, {self.dtype}, "
            f"eps={self.eps:g}, on a grid of {self._cells}>"
        )


@functools.lru_cache(256)
def _to_grids(batch: tuple[int, ...], cells: tuple[int, ...], dtype: np.dtype) -> Request:
    """The transform from a batch of modes, of that shape, to the fine grids."""
    request = along_axes(Kind("fftn"), batch, dtype, cells, tuple(range(-len(cells), 0)), None)
    return variants.rotated(request, tuple(n // 2 for n in batch[1:]))


@functools.lru_cache(256)
def _to_modes(grids: tuple[int, ...], shape: tuple[int, ...], dtype: np.dtype) -> list[Request]:
    """The way back takes one axis at a time, since each crop leaves less work for the next."""
    requests = []
    for axis in range(-1, -1 - len(shape), -1):
        request = along_one_axis(Kind("ifftn"), grids, dtype, None, axis, "forward")
        requests.append(variants.cropped(request, shape[axis], shape[axis] // 2))
        grids = requests[-1].out_shape
    return requests


def _transform_steps(
    shape: tuple[int, ...], cells: tuple[int, ...], dtype: np.dtype, target: Target
) -> list[Step]:
    """Those of `forward` and `adjoint` for a batch of one. Other batches mostly share them."""
    correction = shape, np.dtype(dtype.char.lower())
    *others, last = _to_modes((1, *cells), shape, dtype)
    problems = [likely_problem(_to_grids((1, *shape), cells, dtype), pre=correction)]
    problems += [*map(likely_problem, others), likely_problem(last, post=correction)]
    return [step for problem in problems for step in schedule_of(problem, target).steps]


def _restore_points(points: np.ndarray, device: str) -> Array:
    """Uploads the points if they were pickled from a GPU and there is one."""
    return default_backend(None if device == "gpu" else "cpu").upload(points)


def _unpickled(points: np.ndarray, shape: Any, eps: float, dtype: str, device: str) -> Plan:
    """The pickles of 0.1.0 have no version, and call this by name."""
    return Plan(_restore_points(points, device), shape, eps=eps, dtype=dtype)


def _check_problem(points: Array, shape: tuple[int, ...], eps: float, dtype: np.dtype) -> None:
    if dtype.char not in MIN_EPS or not dtype.isnative:
        raise TypeError(f"dtype must be complex64 or complex128; got {dtype}")
    if not 0.999999 * MIN_EPS[dtype.char] <= eps < 1:  # eps may have been rounded to single
        raise ValueError(
            f"eps must be from {MIN_EPS[dtype.char]:g} to below 1 for {dtype}; got {eps:g}"
        )
    if not 1 <= len(shape) <= 3 or min(shape) < 1:
        raise ValueError(f"shape must have 1, 2 or 3 positive lengths; got {shape}")
    if max(shape) > _MAX_MODES_PER_AXIS or math.prod(max(8, n) for n in shape) > _MAX_MODES:
        raise ValueError(f"shape is {shape}; the limits are 2**26 along an axis, and 2**32 in all")
    if points.dtype.kind not in "iuf":
        raise TypeError(f"points must be real numbers; got {points.dtype}")
    if points.shape[1:] != (len(shape),) and not points.ndim == len(shape) == 1:
        raise ValueError(
            f"points must have shape (M, {len(shape)}), as shape is {shape}; got {points.shape}"
        )
    if len(points) > _MAX_POINTS:
        raise ValueError(f"points has {len(points)} rows; the limit is 2**30")
