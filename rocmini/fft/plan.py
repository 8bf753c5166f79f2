"""Plans: transforms that are prepared once and hold their own tables."""

import sys
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from rocmini.runtime.cache import SHARED, Cache
from rocmini.runtime.cards.target import Target
from rocmini.runtime.dispatch import default_backend
from rocmini.runtime.executor import Array, ArrayLike, Executor
from rocmini.runtime.integers import Integers, as_integers
from rocmini.runtime.locating import locate
from rocmini.runtime.spec import Step
from rocmini.runtime.versions import PICKLE_VERSION, check_version

from ._execution.execute import NO_FACTORS, check_limits, execute, schedule_for
from ._problem import variants
from ._problem.broadcasting import broadcast_with_pre, checked_factors, with_post
from ._problem.forms import Form
from ._problem.request import (
    Kind,
    Norm,
    Request,
    along_axes,
    axes_and_lengths,
    floating_dtype,
    integers,
)


class _Entered(threading.local):
    plans: tuple["Plan", ...] = ()


entered = _Entered()


class Plan:
    """A transform of arrays of one shape and dtype, which holds its own tables and kernels.

    It serves both directions, every ``norm``, any strides, and several threads and streams at once.
    Inside ``with plan:``, this thread's functions use it for the transforms that it serves.

    Parameters
    ----------
    shape : int or sequence of int
        Of the signal.
    dtype : {float32, float64, complex64, complex128}
        Of the signal. A complex one means `fftn` and `ifftn`; a real one, `rfftn` and `irfftn`.
    axes : int or sequence of int, optional
        The axes to transform. The default is all.

    Attributes
    ----------
    passes : int
        The passes through memory of `forward` on C-ordered arrays, on the device or emulated target
        that was current when the plan was made. ``print(plan)`` lists their kernels.
    scratch_bytes : int
        What such a call takes from CuPy's pool, in addition to its result.

    Examples
    --------
    >>> plan = fft.Plan((2, 8), "float32", axes=-1)
    >>> plan.inverse(plan.forward(cp.ones((2, 8), "float32"))).shape
    (2, 8)
    """

    __module__ = "rocmini.fft"

    def __init__(self, shape: Integers, dtype: DTypeLike, axes: Integers | None = None) -> None:
        self._set_up(shape, dtype, axes, Cache(sys.maxsize))
        default_backend().compile_ahead(_both_ways, self._kinds, self.shape, self.dtype, self.axes)

    def _set_up(
        self, shape: Integers, dtype: DTypeLike, axes: Integers | None, cache: Cache
    ) -> None:
        self.shape, self.dtype = as_integers("shape", shape), np.dtype(dtype)
        if min(self.shape, default=0) < 0:
            raise ValueError(f"shape must not be negative; got {self.shape}")
        if self.dtype.char not in "fdFD" or not self.dtype.isnative:
            raise TypeError(
                f"dtype must be float32, float64, complex64 or complex128; got {self.dtype}"
            )
        self.axes, self._lengths = axes_and_lengths(self.shape, None, integers("axes", axes))
        names = ("fftn", "ifftn") if self.dtype.kind == "c" else ("rfftn", "irfftn")
        self._kinds = Kind(names[0]), Kind(names[1])
        request = along_axes(self._kinds[0], self.shape, self.dtype, None, self.axes, None)
        check_limits(request)
        self._spectrum = request.out_shape, request.out_dtype
        self._cache = cache

        backend = default_backend()
        self.passes, self.scratch_bytes = len(self.axes), 0
        kernels = [f"axis {axis}, length {self.shape[axis]}: scipy.fft" for axis in self.axes]
        if isinstance(backend, Executor):
            steps, scratch, self.passes = schedule_for(request, backend.target)
            kernels, self.scratch_bytes = list(map(str, steps)), sum(size for _, size in scratch)
        self._description = "\n  ".join([f"{self!r} on {backend.description}", *kernels])

    def forward(
        self,
        x: ArrayLike,
        *,
        norm: Norm = None,
        out: Array | None = None,
        pre: ArrayLike | None = None,
        post: ArrayLike | None = None,
        centered: bool = False,
    ) -> Array:
        """`fftn` or `rfftn` over the plan's axes.

        Parameters
        ----------
        x : array_like
            Of the plan's shape and precision, or integers. It is not changed.
        norm : {"backward", "ortho", "forward"}, optional
            As for `fft`.
        out : array, optional
            Receives the result. It must not overlap x.
        pre, post, centered
            As for `fft`. It is ``pre * x`` that has the plan's shape.

        Returns
        -------
        array
            On x's device. It is `out`, or new.
        """
        return self._transform(
            self._kinds[0], "x", x, self.shape, self.dtype, norm, out, pre, post, centered
        )

    def inverse(
        self,
        y: ArrayLike,
        *,
        norm: Norm = None,
        out: Array | None = None,
        pre: ArrayLike | None = None,
        post: ArrayLike | None = None,
        centered: bool = False,
    ) -> Array:
        """`ifftn` or `irfftn` over the plan's axes.

        Parameters
        ----------
        y : array_like
            Of the spectrum's shape and precision, or integers. It is not changed.
        norm : {"backward", "ortho", "forward"}, optional
            As for `fft`.
        out : array, optional
            Receives the result. It must not overlap y.
        pre, post, centered
            As for `fft`. It is ``pre * y`` that has the plan's shape.

        Returns
        -------
        array
            On y's device. It is `out`, or new.
        """
        return self._transform(
            self._kinds[1], "y", y, *self._spectrum, norm, out, pre, post, centered
        )

    def _transform(
        self,
        kind: Kind,
        name: str,
        given: Any,
        shape: tuple[int, ...],
        dtype: np.dtype,
        norm: str | None,
        out: Array | None,
        pre: Any,
        post: Any,
        is_centered: bool,
    ) -> Array:
        backend, x = locate(name, given)
        factors = NO_FACTORS
        if pre is not None or post is not None:
            factors = checked_factors(backend, pre=pre, post=post)
            x = broadcast_with_pre(backend, x, factors)
        if x.shape != shape:
            raise ValueError(f"{name} has shape {x.shape}, but the plan takes {shape}")
        if x.dtype != dtype:
            # Integers and lists take the plan's precision; other arrays must have it already.
            real, is_free = dtype.char.lower(), x.dtype.kind in "biu" or not hasattr(given, "dtype")
            if not np.can_cast(x.dtype, dtype, "same_kind") or not (
                is_free or floating_dtype(x.dtype).char.lower() == real
            ):
                raise TypeError(f"{name} has dtype {x.dtype}, but the plan takes {dtype}")
            dtype = np.dtype(real) if x.dtype.kind != "c" and self.axes else dtype
        request = along_axes(kind, shape, dtype, self._lengths, self.axes, norm)
        if factors:
            request, x = with_post(backend, request, x, factors)
        request = variants.centered(request) if is_centered else request
        return execute(backend, request, x, out, self._cache, False, name, factors)

    def _serves(self, request: Request) -> bool:
        shape = list(request.shape)
        for axis, line in request.lines:
            shape[axis] = line.n
        is_real = request.kind.last_form != Form.COMPLEX
        return (
            not request.kind.is_trigonometric
            and (tuple(shape), sorted(request.axes)) == (self.shape, sorted(self.axes))
            and self.dtype.char == (str.lower if is_real else str.upper)(request.dtype.char)
        )

    def __enter__(self) -> Self:
        """In this thread, functions whose transform is this one use the plan's tables."""
        entered.plans += (self,)
        return self

    def __exit__(self, *exception: object) -> None:
        entered.plans = entered.plans[:-1]

    def __getstate__(self) -> dict[str, Any]:
        arguments = {"shape": self.shape, "dtype": self.dtype.name, "axes": self.axes}
        return {"version": PICKLE_VERSION, **arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, self)
        Plan.__init__(self, state["shape"], state["dtype"], state["axes"])

    def __repr__(self) -> str:
        return f"Plan({self.shape}, {self.dtype.name!r}, axes={self.axes})"

    def __str__(self) -> str:
        return self._description


def _both_ways(
    kinds: tuple[Kind, Kind], shape: Any, dtype: np.dtype, axes: Any, target: Target
) -> list[Step]:
    """The steps of a transform and of its inverse, on C-ordered arrays."""
    forward = along_axes(kinds[0], shape, dtype, None, axes, None)
    inverse = along_axes(
        kinds[1], forward.out_shape, forward.out_dtype, forward.lengths, axes, None
    )
    return [step for request in (forward, inverse) for step in schedule_for(request, target).steps]


def cache_for(request: Request, plan: Plan | None) -> Cache:
    """The cache of the given plan, or of a matching `with plan:`, or else the shared one."""
    if plan is None:
        for other in entered.plans:
            if other._serves(request):
                return other._cache
        return SHARED
    if not isinstance(plan, Plan):
        raise TypeError(f"plan must be a rocmini.fft.Plan, as from get_fft_plan; got {plan!r}")
    if not plan._serves(request):
        raise ValueError(
            f"plan is {plan!r}, but this is {request.kind.name} of {request.dtype} with shape "
            f"{request.shape}, s={request.lengths} and axes={request.axes}"
        )
    return plan._cache


def get_fft_plan(
    a: ArrayLike,
    shape: Integers | None = None,
    axes: Integers | None = None,
    value_type: str = "C2C",
) -> Plan:
    """A plan for transforms of an array, as ``cupyx.scipy.fft.get_fft_plan``.

    Parameters
    ----------
    a : array_like
        Only its shape and dtype are used.
    shape : int or sequence of int, optional
        The lengths along `axes`, like ``s``.
    axes : int or sequence of int, optional
        The axes to transform.
    value_type : {"C2C", "R2C", "C2R"}
        Complex, from real, or to real.

    Returns
    -------
    Plan
        For ``plan=``, or for ``with plan:``. Making it does not use the GPU.
    """
    return Plan(*plan_arguments(a, shape, axes, value_type))


def plan_arguments(a: Any, shape: Any, axes: Any, value_type: str) -> tuple[Any, str, Any]:
    """Those of `Plan`, from those of `get_fft_plan`."""
    names = {"C2C": "fftn", "R2C": "rfftn", "C2R": "irfftn"}
    if value_type not in names:
        raise ValueError(f"value_type must be 'C2C', 'R2C' or 'C2R'; got {value_type!r}")
    _, array = locate("a", a)
    request = along_axes(
        Kind(names[value_type]),
        array.shape,
        array.dtype,
        integers("shape", shape),
        integers("axes", axes),
        None,
    )
    lengths = dict(zip(request.axes, request.lengths))
    char = floating_dtype(array.dtype).char
    return (
        [lengths.get(axis, n) for axis, n in enumerate(array.shape)],
        char.upper() if value_type == "C2C" else char.lower(),
        request.axes,
    )
