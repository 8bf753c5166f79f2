"""The ways onto the tape. They only make work faster: what they miss passes the barrier."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rocmini.fusion.engine import NUMBERS
from rocmini.runtime.deferring import current
from rocmini.runtime.replacing import Wrapper

from . import rules
from .buffers import cupy, ndarray, pointer_of
from .hook import call_plainly
from .rules import COPY, POWER, WHERE, of_ufunc
from .tape import TAPE

_record = TAPE.record
_BASIC_INDICES = {int, slice, type(None), type(...), np.int64, np.int32}
_INTEGERS = {int, np.int64, np.int32}
_ARITHMETIC = {getattr(np, n): getattr(cupy, n) for n in ("add", "subtract", "multiply", "divide")}
_OPTIONS = {"out", "casting", "dtype"}
_MOST_PIECES = 8  # CuPy joins more arrays in one kernel of its own


def call_ufunc(ufunc: Any, *arguments: Any, **options: Any) -> Any:
    is_plain = not options or (len(options) == 1 and options.get("dtype", 0) is None)  # as in x**2
    if is_plain and len(arguments) == ufunc.nin and ufunc is not POWER:
        result = _record(ufunc, of_ufunc, ufunc, arguments)
    elif not options and len(arguments) == ufunc.nin + 1 and type(arguments[-1]) is ndarray:
        result = _record(ufunc, of_ufunc, ufunc, arguments[:-1], arguments[-1])
    else:
        result = _with_options(ufunc, arguments, options)
    if result is not None:
        return result
    if TAPE.run is not None:
        TAPE.flush()
    return call_plainly(ufunc, arguments, options)


def _with_options(ufunc: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    count, call = ufunc.nin, ufunc
    operands, outs = arguments[:count], arguments[count:]
    if options:
        out, casting, dtype = options.get("out"), options.get("casting", ""), options.get("dtype")
        is_usual = type(casting) is str and isinstance(dtype, np.dtype | type | None)
        if not is_usual or not options.keys() <= _OPTIONS:
            return None
        outs += () if out is None else out if type(out) is tuple and out else (out,)
        call = (ufunc, casting, dtype, False) if casting or dtype is not None else ufunc
    out = outs[0] if outs else None
    if len(operands) < count or len(outs) > 1 or not (out is None or type(out) is ndarray):
        return None
    if call is POWER and type(operands[1]) is int and 0 <= operands[1] <= 3:
        call = ufunc, "", None, True
    return _record(call, of_ufunc, call, operands, out)


def _or_plain(record: Callable[..., Any], returns: bool = True) -> Callable[[Any], Any]:
    """Wraps a function so that it first tries `record`, which takes the same arguments."""

    def wrap(plain: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(plain)
        def function(*arguments: Any, **options: Any) -> Any:
            if current.tape is not None:
                try:
                    result = record(*arguments, **options)
                except TypeError as error:
                    if error.__traceback__ and error.__traceback__.tb_next:
                        raise
                    result = None  # the arguments do not fit, as CuPy will say
                if result is not None:
                    return result if returns else None
            return plain(*arguments, **options)

        return function

    return wrap


def _number_of(dtype: Any) -> int | None:
    """For a key, since the dtypes of long and long long compare equal."""
    return dtype.num if isinstance(dtype, np.dtype) else None


def _fill(self: Any, value: Any) -> Any:
    is_number = type(value) in NUMBERS or (type(value) is np.ndarray and not value.ndim)
    if type(self) is not ndarray or not is_number or self.dtype.kind not in "biufc":
        return None
    value = np.asarray(value, self.dtype)[()]
    if value == 0 and self._c_contiguous:  # CuPy clears the bytes, even for -0.0
        value = self.dtype.type(0)
    return _record("fill", rules.of_fill, None, (value,), self)


def _copy(dst: Any, src: Any, casting: Any = "same_kind", where: Any = None) -> Any:
    """Between arrays that are alike, CuPy copies bytes and calls no ufunc."""
    if not (type(dst) is type(src) is ndarray and where is None and casting == "same_kind"):
        return None
    if dst.shape != src.shape or dst.dtype != src.dtype:
        return None
    is_same = pointer_of(dst).ptr == pointer_of(src).ptr and dst.strides == src.strides
    return dst if is_same else _record(COPY, of_ufunc, COPY, (src,), dst)


def _set_item(self: Any, index: Any, value: Any, /) -> Any:
    if type(value) is ndarray:
        is_basic = _BASIC_INDICES.issuperset(map(type, index if type(index) is tuple else [index]))
        return _copy(self[index], value) if is_basic and type(self) is ndarray else None
    is_mask = type(index) is type(self) is ndarray and index.dtype == bool and self.ndim
    if is_mask and index.shape == self.shape and type(value) in NUMBERS:
        is_kept = self.dtype.kind in "biufc" and np.result_type(self.dtype, value) == self.dtype
        operands = index, value or False, self  # CuPy clears the bytes, even for -0.0
        return _record(WHERE, of_ufunc, WHERE, operands, self) if is_kept else None
    return None


def _cleared(array: Any) -> Any:
    if _fill(array, 0) is None:
        array.data.memset_async(0, array.nbytes)
    return array


def _full(value: float, shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    if order == "C" and (lengths := _integers(shape)) and isinstance(dtype, np.dtype | type | str):
        call = "full", lengths, dtype, _number_of(dtype)
        return _record(call, rules.of_full, call, (value,))
    return None


def _ones(shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    return _full(True, shape, dtype, order)


def _zeros(shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    result = _full(False, shape, dtype, order)
    return _cleared(ndarray(shape, dtype, order=order)) if result is None else result


def _zeros_like(a: Any, dtype: Any = None, order: Any = "K") -> Any:
    if type(a) is ndarray and a._c_contiguous and order in ("K", "C"):
        return _zeros(a.shape, a.dtype if dtype is None else dtype)
    return _cleared(cupy.empty_like(a, dtype, order))


def _full_like(a: Any, fill_value: Any) -> Any:
    """CuPy's own way converts the numbers that could round to zero, twice or out of range."""
    is_usual = type(a) is ndarray and a._c_contiguous and a.dtype.kind in "fc"
    if is_usual and type(fill_value) in (int, float) and 2**-53 < abs(fill_value) < 2**53:
        return _full(fill_value, a.shape, a.dtype)
    return None


def _converted(self: Any, dtype: Any, order: Any = "K", *, copy: Any = True) -> Any:
    """CuPy's own way would be recorded too, but at twice the cost."""
    if type(self) is not ndarray or not isinstance(dtype, np.dtype | type | str):
        return None
    is_kept = not copy and self.dtype == dtype
    if is_kept or not (order == "C" or (order == "K" and self._c_contiguous)):
        return None
    return _record(("astype", dtype, _number_of(dtype)), rules.of_conversion, dtype, (self,))


def _copied(self: Any, order: Any = "C") -> Any:
    return _converted(self, self.dtype, order)


def _contiguous(a: Any) -> Any:
    return _copied(a) if type(a) is ndarray and not a._c_contiguous else None


def _integers(values: Any) -> tuple[Any, ...] | None:
    found = tuple(values) if type(values) in (tuple, list) else (values,)
    return found if _INTEGERS.issuperset(map(type, found)) else None


def _reducing(method: str) -> Callable[..., Any]:
    def typed(
        self: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False
    ) -> Any:
        is_axis = axis is None or (type(axis) is not list and _integers(axis) is not None)
        is_usual = is_axis and type(keepdims) is bool and isinstance(dtype, np.dtype | type | None)
        if not is_usual or out is not None or type(self) is not ndarray:
            return None
        call = method, axis, dtype, keepdims
        return _record((call, _number_of(dtype)), rules.of_reduction, call, (self,))

    def untyped(self: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
        return typed(self, axis, None, out, keepdims)

    return typed if method in ("sum", "mean") else untyped


def _vdot(a: Any, b: Any) -> Any:
    return _record("vdot", rules.of_dot, True, (a, b)) if type(a) is type(b) is ndarray else None


def _dot(self: Any, b: Any, out: Any = None) -> Any:
    is_usual = type(self) is type(b) is ndarray and self.ndim == 1 and out is None
    return _record("dot", rules.of_dot, False, (self, b)) if is_usual else None


def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if type(a) is not ndarray or not (shifts := _integers(shift)):
        return None
    if axis is None:
        return cupy.roll(a.ravel(), shift, 0).reshape(a.shape)
    if not (axes := _integers(tuple(axis) if type(axis) is range else axis)):
        return None
    call, out = ("roll", shifts, axes), None if a._c_contiguous else cupy.empty_like(a)
    return _record(call, rules.of_roll, call, (a,), out)


def _concatenated(tup: Any, axis: Any, out: Any, dtype: Any, casting: Any) -> Any:
    is_usual = out is dtype is None and type(axis) is int and casting == "same_kind"
    if not (is_usual and type(tup) in (list, tuple) and len(tup) <= _MOST_PIECES):
        return None
    is_plain = {*map(type, tup)} == {ndarray}
    return _record(("concatenate", axis), rules.of_concatenation, axis, tup) if is_plain else None


def _padded(array: Any, pad_width: Any) -> Any:
    """With zeros. CuPy's own way would be recorded too, but at twice the cost."""
    if type(array) is not ndarray or not array._c_contiguous or not array.ndim:
        return None
    pairs = ((pad_width,) * 2,) * array.ndim if type(pad_width) is int else pad_width
    if type(pairs) not in (list, tuple) or len(pairs) != array.ndim:
        return None
    shape, inside = [], []
    for pair, n in zip(pairs, array.shape):
        if not (sides := _integers(pair)) or len(sides) != 2 or min(sides) < 0:
            return None
        shape.append(sides[0] + n + sides[1])
        inside.append(slice(sides[0], sides[0] + n))
    if (result := _full(False, shape, array.dtype)) is not None:
        result[tuple(inside)] = array
    return result


def _from_numpy(plain: Callable[..., Any]) -> Callable[..., Any]:
    """An operator with a number on its right comes this way, which is slow in CuPy."""

    @functools.wraps(plain)
    def dispatch(self: Any, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if current.tape is not None and method == "__call__" and not options:
            ours = _ARITHMETIC.get(ufunc)
            if ours and (result := _record(ours, of_ufunc, ours, operands)) is not None:
                return result
        return plain(self, ufunc, method, *operands, **options)

    return dispatch


def entries() -> list[Wrapper]:
    methods = "sum", "mean", "max", "min", "any", "all"
    return [
        *((ndarray, name, _or_plain(_reducing(name))) for name in methods),
        (ndarray, "astype", _or_plain(_converted)),
        (ndarray, "copy", _or_plain(_copied)),
        (ndarray, "__array_ufunc__", _from_numpy),
        (ndarray, "dot", _or_plain(_dot)),
        (ndarray, "fill", _or_plain(_fill, returns=False)),
        (ndarray, "__setitem__", _or_plain(_set_item, returns=False)),
        (cupy, "copyto", _or_plain(_copy, returns=False)),
        (cupy, "zeros", _or_plain(_zeros)),
        (cupy, "ones", _or_plain(_ones)),
        (cupy, "pad", _or_plain(_padded)),
        (cupy._core, "concatenate_method", _or_plain(_concatenated)),
        (cupy, "zeros_like", _or_plain(_zeros_like)),
        (cupy, "full_like", _or_plain(_full_like)),
        (cupy, "ascontiguousarray", _or_plain(_contiguous)),
        (cupy, "vdot", _or_plain(_vdot)),
        (cupy, "roll", _or_plain(_roll)),
    ]
