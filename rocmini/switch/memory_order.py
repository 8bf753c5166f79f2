"""Predicts the memory order in which CuPy's own FFTs leave their results."""

import functools

import numpy as np

from rocmini.fft.engine import Form, MemoryOrder, Request
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.executor import Array


def plans_nd_transforms() -> bool:
    setting = getattr(gpu_module().cupy.fft.config, "_enable_nd_planning", None)  # deprecated
    return setting is None or setting.get()


def cupys_order(request: Request, x: Array, has_plan: bool) -> tuple[MemoryOrder | None, bool]:
    """The order of CuPy's result (None is C order), and whether `overwrite_x` puts it in x."""
    flags, plans_nd = x.flags, len(request.lines) > 1
    if plans_nd and not has_plan:
        plans_nd = plans_nd_transforms()
    is_c, is_reversed = flags.c_contiguous, (is_fortran := flags.f_contiguous)
    if plans_nd and not (is_c or is_fortran) and x.dtype != _input_dtype(request):
        # The conversion makes a dense copy, with its axes in the same order.
        steps = [abs(stride) for stride, n in zip(x.strides, x.shape) if n > 1]
        is_reversed = steps == sorted(set(steps))
    return _order(request, is_c, is_fortran, is_reversed, x.base is None, plans_nd, has_plan)


def _input_dtype(request: Request) -> np.dtype:
    is_real = request.kind.last_form == Form.FROM_REAL
    return request.dtype if is_real else np.dtype(request.dtype.char.upper())


@functools.lru_cache(1024)
def _order(
    request: Request,
    is_c: bool,
    is_fortran: bool,
    is_reversed: bool,
    owns_memory: bool,
    plans_nd: bool,
    has_plan: bool,
) -> tuple[MemoryOrder | None, bool]:
    kind, axes, rank = request.kind, request.axes, len(request.shape)
    order, in_place = MemoryOrder.swapping(axes[-1], rank), False
    if kind.name == "hfftn" and request.dtype.kind == "c":  # it transforms a conjugated copy
        is_c, is_fortran = True, sum(n > 1 for n in request.shape) < 2
        is_reversed = is_fortran
    if kind.is_trigonometric:
        line = request.lines[-1][1]
        if request.dtype.kind == "c":
            return None, False
        if line.form == Form.DCT2:  # a view of a complex transform
            order = order._replace(step=-2 if line.sine else 2)
    elif kind.name == "ihfftn":  # a conjugated copy
        return None, False
    elif plans_nd and _takes_one_plan(request, is_c, is_fortran, has_plan):
        order = MemoryOrder(tuple(range(rank))[:: -1 if is_reversed else 1])
        in_place = is_c or is_fortran
    elif kind.last_form == Form.FROM_REAL and len(axes) > 1:
        order = MemoryOrder.swapping(axes[-2], rank)
    else:
        in_place = is_c and owns_memory and axes == (rank - 1,)
    return None if order == (tuple(range(rank)), 1) else order, in_place


def _takes_one_plan(request: Request, is_c: bool, is_fortran: bool, has_plan: bool) -> bool:
    """Whether CuPy uses one N-D plan. If not, it swaps each axis in turn with the last."""
    form, rank, axes = request.kind.last_form, len(request.shape), sorted(request.axes)
    if len(axes) > 3 or axes[-1] - axes[0] >= len(axes):
        return False
    if axes[0] > 0 and axes[-1] < rank - 1:
        return False
    if form != Form.COMPLEX and (is_fortran or axes[-1] != request.axes[-1]):
        return False
    is_leading = axes[0] == 0 and len(axes) < rank and is_c
    return has_plan or not (gpu_module().IS_HIP and (is_leading or form == Form.TO_REAL))
