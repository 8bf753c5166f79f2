"""Runs a `Request` on arrays: through SciPy on the host, else through planned kernels."""

from typing import Any

import numpy as np

from rocmini.fft._codegen.general import general_schedule
from rocmini.fft._codegen.steps import Schedule, schedule_of
from rocmini.fft._planning.geometry import is_smooth
from rocmini.fft._planning.planner import Problem
from rocmini.fft._planning.sweeps import Buffer
from rocmini.fft._problem.broadcasting import Factors
from rocmini.fft._problem.forms import Form, Line
from rocmini.fft._problem.hooks import Apply, HookChain, Hooks, Operand
from rocmini.fft._problem.request import Request
from rocmini.runtime.arrays import (
    check_size,
    checked_out,
    is_aligned,
    item_strides,
    overlap,
    overlaps_itself,
    readable,
)
from rocmini.runtime.cache import SHARED, Cache
from rocmini.runtime.cards.target import Target
from rocmini.runtime.deferring import current
from rocmini.runtime.executor import Array, Backend, Executor
from rocmini.runtime.importing import scipy
from rocmini.runtime.layout import c_strides
from rocmini.runtime.spec import Step
from rocmini.twiddle.tables import MAX_LENGTH

from .cache import Prepared
from .orders import MemoryOrder
from .usage import usage_of

MAX_OTHER_LENGTH = 2**28  # for lengths with a large prime factor, and for DCTs and DSTs
NO_FACTORS: Factors = {}


def can_overwrite(backend: Backend, request: Request, x: Array) -> bool:
    """Whether the result can overwrite x."""
    return (
        x.shape == request.out_shape
        and x.dtype == request.out_dtype
        and (backend.on_gpu or x.flags.writeable)
        and not overlaps_itself(x)
    )


def execute(
    backend: Backend,
    request: Request,
    x: Array,
    out: Array | None,
    cache: Cache,
    in_place: bool = False,
    name: str = "x",
    factors: Factors = NO_FACTORS,
    order: MemoryOrder | None = None,
) -> Array:
    """`in_place` puts the result in x, which `can_overwrite` must have allowed.

    `order` is the memory order of a new result.
    """
    if current.tape is not None and out is None and (cache is SHARED or current.depth):
        result = current.tape.transformed(backend, request, x, factors, in_place, order)
        if result is not None:
            return result
    with backend.capturable(x):
        if out is not None:
            inputs = {name: x, **factors}
            checked_out(backend, name, out, request.out_shape, request.out_dtype, **inputs)
        elif in_place and factors:
            factors = {k: f.copy() if overlap(backend, f, x) else f for k, f in factors.items()}
        elif order and not in_place:
            check_size("the result", request.out_shape)
            out = order.empty(backend, request.out_shape, request.out_dtype)
        if isinstance(backend, Executor) and request.lines:
            if not in_place:
                return _launch(backend, request, x, out, cache, factors)
            if is_aligned(backend, x):
                return _launch(backend, request, x, x, cache, factors)
            if backend.on_gpu:
                raise ValueError(f"{name} is not aligned to its items, so it cannot be overwritten")
            result = _launch(backend, request, x, None, cache, factors)
        else:
            _check_sizes(request)
            result = _unfused(request, readable(backend, x), factors)
        out = x if in_place else out
        if out is None:
            return result
        out[...] = result
        return out


def _unfused(request: Request, x: Array, factors: Factors) -> Array:
    """Applies the factors and the transform one by one: on the host, or if there are no axes."""

    def times(x: Array, name: str) -> Array:
        if name not in factors:
            return x
        char = x.dtype.char.upper() if factors[name].dtype.kind == "c" else x.dtype.char.lower()
        return x * factors[name].astype(char, copy=False)

    x = times(x.astype(request.dtype, copy=not request.lines), "pre")
    x = _with_rotations(request, x)
    if request.inverse:
        x = _with_rotations(request.inverse, times(x, "h"))
    return times(x, "post")


def _with_rotations(request: Request, x: Array) -> Array:
    for axis, line in request.lines:
        for hook in line.on_load:
            x = hook.apply_to_input(x, axis)
    x = _on_host(request, x)
    for axis, line in request.lines:
        for hook in line.on_store:
            x = hook.apply_to_output(x, axis)
    return x


def _on_host(request: Request, x: Array) -> Array:
    if not request.lines:
        return x
    kind = request.kind
    options: dict[str, Any] = {"s": request.lengths, "axes": request.axes, "norm": request.norm}
    transform = getattr(scipy.fft, kind.name)
    with scipy.fft.set_backend("scipy", only=True):  # rocmini may itself be the backend
        if not kind.is_trigonometric:
            return transform(x, **options)
        options |= {"type": kind.type, "orthogonalize": kind.orthogonalize}
        if x.dtype.kind != "c":
            return transform(x, **options)
        # SciPy ignores `orthogonalize` for complex input.
        result = np.empty(request.out_shape, request.out_dtype)
        result.real, result.imag = transform(x.real, **options), transform(x.imag, **options)
        return result


def _launch(
    executor: Executor,
    request: Request,
    x: Array,
    out: Array | None,
    cache: Cache,
    factors: Factors,
) -> Array:
    output = None if out is None else (out is x, out.strides, executor.address(out) % 16)
    key: Any = request.key, executor, x.dtype, x.strides, executor.address(x) % 16, output
    for name, factor in factors.items():
        key += name, factor.dtype, factor.shape, factor.strides
    prepared = cache.get(key)
    if prepared and prepared.usage and prepared.usage.is_hot and not executor.is_capturing():
        cache.discard(key)
        prepared = None
    if prepared is None:
        check_limits(request)
        if x.dtype != request.dtype or not is_aligned(executor, x):
            clean = readable(executor, x).astype(request.dtype, copy=False)
            return _launch(executor, request, clean, out, cache, factors)
        layout = _strides_and_alignment(executor, x), _strides_and_alignment(executor, out)
        problem, usage = problem_for(request, *layout, out is x, factors), usage_of(request)
        is_cold = cache is SHARED and not usage.is_hot  # a plan has a cache of its own
        general = general_schedule(problem) if is_cold else None
        schedule = general or schedule_of(problem, executor.target)
    # Before anything is compiled, so that a transform too large for the device fails at once.
    if out is None:
        out = executor.empty(request.out_shape, request.out_dtype)
    slots = {"source": x, "out": out, **factors}
    for name, size in (prepared or schedule).scratch:
        slots[name] = executor.empty(size, np.uint8)
    if prepared is None:
        if general and usage.is_warm:  # so that they overlap with the general kernels
            executor.compile_ahead(specialized_steps, problem)
        program = executor.bind(schedule.steps)
        counted = (usage, usage.counts_of(general), problem) if general else (None, 0, None)
        cache.add(key, prepared := Prepared(program, schedule.scratch, program.nbytes, *counted))
    if prepared.usage:
        prepared.usage.calls += prepared.calls
        if prepared.usage.is_warm:
            executor.compile_ahead(specialized_steps, prepared.problem)
    prepared.program(slots)
    return out


# An array's strides in items, and whether its address is aligned for a pair of items.
StridesAndAlignment = tuple[tuple[int, ...], bool]


def _strides_and_alignment(executor: Executor, array: Array | None) -> StridesAndAlignment | None:
    if array is None:
        return None
    return item_strides(array), executor.address(array) % (2 * array.itemsize) == 0


def _check_sizes(request: Request) -> None:
    check_size("the result", request.out_shape)
    # A rotated axis is cropped only when it is transformed, so until then it keeps its length.
    lengths = {a: max(line.n, request.shape[a]) for a, line in request.lines if line.on_load}
    check_size("the padded input", [lengths.get(a, n) for a, n in enumerate(request.out_shape)])
    if request.inverse:
        check_size("the spectrum", request.inverse.shape)


def check_limits(request: Request) -> None:
    if request.dtype.char in "gG":
        raise TypeError(f"x is {request.dtype}, but GPUs have no long double; convert it to double")
    for axis, line in request.lines:
        if line.n > (limit := _longest(line, 2 * np.finfo(request.dtype).dtype.itemsize)):
            raise ValueError(
                f"the length {line.n} of axis {axis} is over the limit of {limit}"
                " (2**32 for complex transforms, 2**31 for real ones, and 2**28 for DCTs, DSTs and"
                " lengths with a large prime factor)"
            )
    _check_sizes(request)


def _longest(line: Line, itemsize: int) -> int:
    limit = {Form.COMPLEX: MAX_LENGTH, Form.FROM_REAL: 2**31, Form.TO_REAL: 2**31}.get(line.form)
    if limit is None or (MAX_OTHER_LENGTH < line.n <= limit and not is_smooth(line.n, itemsize)):
        return MAX_OTHER_LENGTH
    return limit


def specialized_steps(problem: Problem, target: Target) -> tuple[Step, ...]:
    return schedule_of(problem, target).steps


def likely_problem(request: Request, **factors: tuple[tuple[int, ...], np.dtype]) -> Problem:
    """For C-ordered arrays that do not exist yet. Each factor is given as its shape and dtype."""

    def unread(shape: tuple[int, ...], dtype: np.dtype) -> Array:
        strides = [dtype.itemsize * stride for stride in c_strides(shape)]
        return np.lib.stride_tricks.as_strided(np.empty(0, dtype), shape, strides)

    return problem_for(request, factors={name: unread(*kind) for name, kind in factors.items()})


def schedule_for(request: Request, target: Target, *layout: Any, **more: Any) -> Schedule:
    """Plans the specialized kernels. The other arguments are those of `problem_for`."""
    return schedule_of(problem_for(request, *layout, **more), target)


def problem_for(
    request: Request,
    source: StridesAndAlignment | None = None,
    out: StridesAndAlignment | None = None,
    in_place: bool = False,
    factors: Factors = NO_FACTORS,
) -> Problem:
    """`source` and `out` default to new C-ordered arrays."""
    # A complex DCT is two real ones, along one more axis.
    has_parts = request.kind.is_trigonometric and request.dtype.kind == "c"
    precision = np.dtype(request.dtype.char.upper())

    def buffer(
        name: str, layout: StridesAndAlignment | None, shape: tuple[int, ...], dtype: np.dtype
    ) -> Buffer:
        strides, pairs_align = layout or (c_strides(shape), True)
        if has_parts:
            return Buffer(name, (*(2 * stride for stride in strides), 1), True)
        return Buffer(name, strides, dtype.kind == "f", pairs_align)

    def times(name: str) -> HookChain:
        if (array := factors.get(name)) is None:
            return ()
        strides = [stride if n > 1 else 0 for stride, n in zip(item_strides(array), array.shape)]
        added = [0] * (len(request.shape) - array.ndim)
        return (Apply.product(precision, Operand(name, (*added, *strides), array.dtype)),)

    return Problem(
        (*request.shape, 2) if has_parts else request.shape,
        precision,
        request.lines,
        buffer("out" if in_place else "source", source, request.shape, request.dtype),
        buffer("out", out, request.out_shape, request.out_dtype),
        request.scale,
        request.edge,
        request.back,
        Hooks(*map(times, ("pre", "h", "post"))),
    )
