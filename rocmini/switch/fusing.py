"""How CuPy's functions reach the tape of a fused call. Outside one, each behaves as before."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rocmini.fft.engine import Kind, along_one_axis
from rocmini.fusion.engine import (
    NUMBERS,
    Deferred,
    Library,
    called,
    record_or_call,
    record_roll,
    record_transform,
    set_item,
    unfused,
)
from rocmini.runtime.deferring import Pending, current
from rocmini.runtime.dispatch import gpu_module
from rocmini.runtime.replacing import Change, new_attributes

from .transforms import name_of, needs_vendor
from .version import check_cupy_version

# CuPy's compiled functions that refuse deferred arrays, by the module in which they are looked up.
_COMPILED = {
    "cupy": "broadcast size",
    "cupy._manipulation.dims": "broadcast",
    "cupy._misc.byte_bounds": "_get_bounds",
    "cupy._core": "array array_split ascontiguousarray asfortranarray broadcast "
    "broadcast_to concatenate_method matmul moveaxis rollaxis tensordot_core "
    "_internal_ascontiguousarray _mat_ptrs",
    "cupy._core._memory_range": "may_share_bounds",
    "cupy._core._routines_indexing": "_ndarray_argwhere",
    "cupy._core._routines_linalg": "matmul",
    "cupy._core._routines_manipulation": "_expand_dims _move_single_axis broadcast_to",
    "cupy._core._routines_math": "_nanprod _nansum scan_core",
    "cupy._core._routines_statistics": "_median _nanargmax _nanargmin _nanmean "
    "_nanmedian _nanstd _nanvar",
}
_COMPILED_METHODS = (
    "__matmul__ all any argmax argmin clip cumprod cumsum dot max mean min prod std sum take var"
)
_WRITING_METHODS = "__iadd__ __isub__ __imul__ __itruediv__ __ipow__ __iand__ __ior__ fill"


def _cupys_transform(
    tape: Any,
    a: Any,
    s: Any,
    axes: Any,
    norm: Any,
    direction: int,
    value_type: str = "C2C",
    overwrite_x: bool = False,
    plan: Any = None,
) -> Any:
    if needs_vendor(plan):
        return None
    result = record_transform(tape, name_of(direction, value_type), a, s, axes, norm)
    if overwrite_x and result is not None and (a.shape, a.dtype) == (result.shape, result.dtype):
        return a if tape.assigned(a, result) else None
    return result


def _cupys_cosines(
    type_: int, tape: Any, x: Any, *, n: Any, axis: int, norm: Any, forward: bool, dst: bool = False
) -> Any:
    if needs_vendor():
        return None
    name = "dstn" if dst else "dctn"
    kind = Kind(name, type_) if forward else Kind(f"i{name}", 5 - type_)
    return tape.transformed(along_one_axis(kind, x.shape, x.dtype, n, axis, norm), x)


def _holds_pending(values: Iterable[Any]) -> bool:
    for x in values:
        is_nested = type(x) in (list, tuple) and x and type(x[0]) not in NUMBERS
        if isinstance(x, Pending) or (is_nested and _holds_pending(x)):
            return True
    return False


def _on_plain_arrays(plain: Callable[..., Any], name: str) -> Any:
    def function(*arguments: Any, **options: Any) -> Any:
        if not _holds_pending((*arguments, *options.values())):
            return plain(*arguments, **options)
        result = unfused(f"`{name}`", plain, arguments, options)
        # The Python that called this may hand the result to more compiled code.
        return result._exposed(name) if isinstance(result, Pending) else result

    return function


def _guarding(plain: Callable[..., Any]) -> Any:
    """Wraps a function that writes its first argument, to flush a tape that still reads that."""

    def function(*arguments: Any, **options: Any) -> Any:
        tape = current.tape
        is_plain = tape is not None and arguments and type(arguments[0]) is tape.library.array_type
        if is_plain and not _holds_pending(arguments) and tape.reads(arguments[0]):
            tape.flush("an array is written, which cannot wait")
        return plain(*arguments, **options)

    return function


def _keeping_deferred(plain: Callable[..., Any]) -> Any:
    """`asarray` keeps an array deferred, except for CuPy's callers, which need it in memory."""

    def asarray(a: Any, dtype: Any = None, *more: Any, **options: Any) -> Any:
        if isinstance(a, Deferred) and current.tape is not None and not (more or options):
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if caller == "cupy.fft._fft" or not caller.startswith(("cupy", "rocmini")):
                return a if dtype is None else a.astype(dtype, copy=False)
        return plain(a, dtype, *more, **options)

    return asarray


def _gpu_deferred_type(xp: Any) -> type:
    class DeferredCupy(Deferred, xp.cuda.MemoryPointer):
        """It is a `MemoryPointer` so that a RawKernel accepts it, and reads only its `ptr`."""

        @property
        def ptr(self) -> int:
            return self._exposed("a RawKernel is not fused").data.ptr

        def __cupy_get_ndarray__(self) -> Any:
            return self._exposed("CuPy needs the array in memory")

        def __cupy_override_elementwise_kernel__(
            self, kernel: Any, *given: Any, **options: Any
        ) -> Any:
            return called(self._tape.library.names.get(kernel), kernel, given, options)

        def __cupy_override_reduction_kernel__(self, kernel: Any, *given: Any) -> Any:
            return unfused("this reduction", kernel, (self, *given))

    return DeferredCupy


def _array_entries(xp: Any) -> Iterator[Change]:
    def wrap(owner: Any, names: str) -> Iterator[Change]:
        ours = {n: _on_plain_arrays(getattr(owner, n), n.strip("_")) for n in names.split()}
        return new_attributes(owner, **ours)

    def assign(array: Any, index: Any, value: Any) -> None:
        tape = current.tape
        is_plain = not isinstance(value, Pending) and not (tape is not None and tape.reads(array))
        (plain_set_item if is_plain else set_item)(array, index, value)

    plain_set_item = xp.ndarray.__setitem__
    for path, names in _COMPILED.items():
        yield from wrap(importlib.import_module(path), names)
    yield from wrap(xp.ndarray, _COMPILED_METHODS)
    yield from new_attributes(xp, roll=record_roll(xp.roll), asarray=_keeping_deferred(xp.asarray))
    yield from new_attributes(xp.ndarray, __setitem__=assign)


def _transform_entries(xp: Any) -> Iterator[Change]:
    """CuPy's inner functions: the many public ones would take too long to patch on every call."""
    fourier, cosines = xp.fft._fft, gpu_module().peer("fft")._realtransforms
    choose, by_axes = fourier._default_fft_func, fourier._fft

    def vendors(a: Any, s: Any, axes: Any, *rest: Any, **options: Any) -> Any:
        value_type = rest[2] if len(rest) > 2 else options.get("value_type", "C2C")
        chosen = choose(a, s, axes, options.get("plan"), value_type)
        return (by_axes if chosen is along_one else chosen)(a, s, axes, *rest, **options)

    along_one = record_or_call(_cupys_transform, by_axes, "this transform")
    along_many = record_or_call(_cupys_transform, vendors, "this transform")
    ours = {"_fft": along_one, "_default_fft_func": lambda *_, **__: along_many}
    for module in (fourier, gpu_module().peer("fft")._fft):
        yield from new_attributes(module, **ours)
    for type_, name in (2, "_dct_or_dst_type2"), (3, "_dct_or_dst_type3"):
        record = functools.partial(_cupys_cosines, type_)
        ours = {name: record_or_call(record, getattr(cosines, name), "this transform")}
        yield from new_attributes(cosines, **ours)


def cupy_library() -> Library:
    check_cupy_version(xp := gpu_module().cupy)
    methods = {name: _guarding(getattr(xp.ndarray, name)) for name in _WRITING_METHODS.split()}
    guards = [*new_attributes(xp.ndarray, **methods)]
    guards += new_attributes(xp, copyto=_guarding(xp.copyto))
    entries = [*_array_entries(xp), *_transform_entries(xp)]
    library = Library(xp, _gpu_deferred_type(xp), entries, guards)
    library.current_stream = xp.cuda.get_current_stream
    library.names |= {xp._sorting.search._where_ufunc: "where", xp._core.angle: "angle"}
    library.layout_attributes |= {"_c_contiguous", "_f_contiguous", "_index_32_bits", "_strides"}
    return library
