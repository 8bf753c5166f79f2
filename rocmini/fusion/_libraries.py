"""How an array library's functions reach the tape. NumPy's are here, and CuPy's in `switch`."""

import functools
import importlib
import inspect
import threading
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from rocmini.fft.engine import Kind, Request, along_axes
from rocmini.runtime.deferring import current
from rocmini.runtime.replacing import Change, Group, new_attributes

from ._recording import rules
from ._recording.deferred import Deferred, called
from ._recording.recorder import unfused

_FOURIER = [f"{kind}fft{rank}" for kind in ("", "i", "r", "ir") for rank in ("", "2", "n")]
# NumPy's bodies of these only use an array's attributes and methods.
_DUCK_TYPED = "sum mean clip real imag transpose swapaxes shape ndim size iscomplexobj isrealobj"


class Library:
    """NumPy or CuPy, as far as a tape needs to know.

    `entries` route its functions to the tape. `guards` flush it before a plain array is written.
    """

    def __init__(
        self, xp: ModuleType, deferred_type: Any, entries: list[Change], guards: list[Change]
    ) -> None:
        self.array_type, self.deferred_type = xp.ndarray, deferred_type
        self.entries, self.guards = Group(lambda: entries), Group(lambda: guards)
        self.has_scalars = xp is np  # whether results with no axes are numbers, not arrays
        self.new_deferred = functools.partial(deferred_type.__new__, deferred_type)
        self.nodes: dict[Any, Any] = {}  # what the rules have answered so far
        aliases = {"small_power": "power", "clamp": "clip"}
        self.functions = {name: getattr(xp, aliases.get(name, name)) for name in rules.FUNCTIONS}
        self.names = {getattr(m, n): n for m in (np, xp) for n in self.functions.keys() - aliases}
        self.dispatched = {  # for `__array_function__`
            **{(f := getattr(np, name)): f.__wrapped__ for name in _DUCK_TYPED.split()},
            **{f: functools.partial(_elementwise, f) for f in (np.where, np.angle)},
            np.roll: record_roll(np.roll),
        }
        self.layout_attributes = {"strides"}  # which give no access to an array's memory
        self.current_stream: Callable[[], Any] = lambda: None


def _elementwise(function: Any, *arguments: Any, **options: Any) -> Any:
    is_plain = len(arguments) == (3 if function.__name__ == "where" else 1) and not options
    return called(function.__name__ if is_plain else None, function, arguments, options)


def record_or_call(record: Callable[..., Any], plain: Callable[..., Any], name: str) -> Any:
    """A function that calls `record(tape, ...)`, and then `plain` if that gives None."""

    @functools.wraps(plain)
    def function(*arguments: Any, **options: Any) -> Any:
        tape = current.tape
        if tape is not None:
            try:
                result = record(tape, *arguments, **options)
            except (TypeError, ValueError, IndexError, AttributeError):
                result = None  # the library says what is wrong, in its own words
            if result is not None:
                return result
        return unfused(f"`{name}` with these arguments", plain, arguments, options)

    return function


def record_roll(plain: Callable[..., Any]) -> Any:
    return record_or_call(lambda t, a, shift, axis=None: t.rolled(a, shift, axis), plain, "roll")


def _record_shift(plain: Callable[..., Any], direction: int) -> Any:
    def record(tape: Any, x: Any, axes: Any = None) -> Any:
        axes = range(x.ndim) if axes is None else [axes] if isinstance(axes, int) else axes
        return tape.rolled(x, [direction * (x.shape[axis] // 2) for axis in axes], tuple(axes))

    return record_or_call(record, plain, plain.__name__)


@functools.lru_cache(1024)
def _request(
    name: str, shape: tuple[int, ...], dtype: np.dtype, s: Any, axes: Any, norm: Any
) -> Request:
    """With NumPy's meaning of `s`, in which None leaves a length open."""
    kind = Kind(name)
    axes = tuple(range(-len(shape if s is None else s), 0)) if axes is None else axes
    given = zip(axes, [None] * len(axes) if s is None else s, strict=True)
    lengths = [shape[axis] if n is None else n for axis, n in given]
    if name in ("irfftn", "hfftn") and (s is None or s[-1] is None):
        lengths[-1] = 2 * (lengths[-1] - 1)
    if not all(isinstance(n, int | np.integer) for n in (*lengths, *axes)) or min(lengths) < 1:
        raise ValueError(f"s={s} is not a list of lengths")
    return along_axes(kind, shape, dtype, tuple(map(int, lengths)), tuple(map(int, axes)), norm)


def record_transform(
    tape: Any, name: str, x: Any, s: Any, axes: Sequence[int] | None, norm: Any
) -> Any:
    s, axes = None if s is None else tuple(s), None if axes is None else tuple(axes)
    return tape.transformed(_request(name, x.shape, x.dtype, s, axes, norm), x)


def _numpys_transform(name: str) -> Any:
    plain = getattr(np.fft, name)

    def record(tape: Any, *arguments: Any, **options: Any) -> Any:
        given = inspect.signature(plain).bind(*arguments, **options)
        given.apply_defaults()
        x, s, axes, norm, out = given.arguments.values()
        s, axes = (s, axes) if name[-1] in "2n" else ([s], [axes])
        kind = f"{name.rstrip('2n')}n"
        return record_transform(tape, kind, x, s, axes, norm) if out is None else None

    return record_or_call(record, plain, name)


def _numpy() -> Library:
    ours = {name: _numpys_transform(name) for name in (*_FOURIER, "hfft", "ihfft")}
    ours["fftshift"] = _record_shift(np.fft.fftshift, 1)
    ours["ifftshift"] = _record_shift(np.fft.ifftshift, -1)
    library = Library(np, Deferred, [*new_attributes(np.fft, **ours)], [])
    library.dispatched |= {getattr(np.fft, name): function for name, function in ours.items()}
    return library


def _cupy() -> Library:
    # By name, since the switch is a higher layer. It alone knows CuPy's private names.
    return importlib.import_module("rocmini.switch.fusing").cupy_library()


_built: dict[bool, Library] = {}
_building = threading.Lock()  # a second build would take the first's wrappers for the originals


def library_of(on_gpu: bool) -> Library:
    if on_gpu not in _built:
        with _building:
            if on_gpu not in _built:
                _built[on_gpu] = _cupy() if on_gpu else _numpy()
    return _built[on_gpu]
