"""LIL and DOK, which hold SciPy's matrix of that format and pass their work on to it.

They do not inherit from it, since its methods expect their own `tocsr` to give SciPy's matrix.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from numpy.typing import DTypeLike

from rocmini.runtime.executor import ArrayLike
from rocmini.runtime.importing import scipy
from rocmini.runtime.integers import Integers
from rocmini.runtime.locating import is_gpu_array, is_scipy_sparse, locate
from rocmini.runtime.versions import PICKLE_VERSION, check_version
from rocmini.sparse._common import unsupported
from rocmini.sparse._common.protocols import NotAnArray

from .assembly import SparseLike, is_cupy_sparse
from .matrix import FORMATS, SparseMatrix, class_for
from .snapshot import Snapshot

HOST_FORMATS = "lil", "dok"
_ARITHMETIC = "add", "sub", "mul", "truediv", "matmul", "pow"
_COMPARISONS = "eq", "ne", "lt", "le", "gt", "ge"
_PLAIN = int, float, complex, slice
_CLASSES: dict[tuple[str, bool], Any] = {}


def _is_on_a_device(value: Any) -> bool:
    if isinstance(value, SparseMatrix | Snapshot) or is_cupy_sparse(value):
        return True
    return is_gpu_array(value) and value.ndim > 0


def _for_scipy(value: Any) -> Any:
    if isinstance(value, _PLAIN):  # first, since assembly sets one entry at a time
        return value
    if type(value) in (tuple, list):
        return type(value)(map(_for_scipy, value))
    if isinstance(value, HostFormat):
        return value._held
    if isinstance(value, SparseMatrix | Snapshot) or is_cupy_sparse(value):
        return value.get()
    if is_gpu_array(value):
        backend, array = locate("an argument", value)
        return backend.download(array)[()]
    return value


def adopted(result: Any) -> Any:
    """SciPy's matrix as rocmini's, and anything else as it is. LIL and DOK are not copied."""
    if isinstance(result, _PLAIN) or not is_scipy_sparse(result):
        return result
    is_matrix = not isinstance(result, scipy.sparse.sparray)
    if result.format not in HOST_FORMATS:
        format = "coo" if result.ndim == 1 else result.format if result.format in FORMATS else "csr"
        return class_for(format, is_matrix)(result)
    new = object.__new__(_CLASSES[result.format, is_matrix])
    new._held = result
    return new


class HostFormat(NotAnArray):
    """A matrix for assembly on the host. It has all the other members of SciPy's class."""

    format: ClassVar[str]
    _is_matrix: ClassVar[bool] = False
    _held: Any

    def __init_subclass__(cls) -> None:
        _CLASSES.setdefault((cls.format, cls._is_matrix), cls)

    def __init__(
        self,
        arg1: ArrayLike | SparseLike | tuple[int, ...],
        shape: Integers | None = None,
        dtype: DTypeLike | None = None,
        copy: bool = False,
        *,
        maxprint: int | None = None,
    ) -> None:
        kind = getattr(scipy.sparse, f"{self.format}_{'matrix' if self._is_matrix else 'array'}")
        self._held = kind(_for_scipy(arg1), shape, dtype, copy, maxprint=maxprint)

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        """The matrix in another format.

        Parameters
        ----------
        format : {"csr", "csc", "coo", "ell", "lil", "dok"} or None
            None keeps this one.
        copy : bool
            If true, the result is never this matrix itself.

        Returns
        -------
        sparse matrix
            LIL and DOK stay on the host. The others are put where their constructors put them.
        """
        if format is None or format in HOST_FORMATS:
            return self._call("asformat", format, copy)
        unsupported.check_format(format, FORMATS)
        return class_for(format, self._is_matrix)(self._held)

    def tocsr(self, copy: bool = False) -> Any:
        """``asformat("csr")``."""
        return self.asformat("csr")

    def tocsc(self, copy: bool = False) -> Any:
        """``asformat("csc")``."""
        return self.asformat("csc")

    def tocoo(self, copy: bool = False) -> Any:
        """``asformat("coo")``."""
        return self.asformat("coo")

    def toell(self, copy: bool = False) -> Any:
        """``asformat("ell")``."""
        return self.asformat("ell")

    def get(self, *key_and_default: Any, **named: Any) -> Any:
        """A copy, as SciPy's class of the same name.

        Parameters
        ----------
        *key_and_default, **named
            With a key, a DOK matrix looks it up instead, as SciPy's does.

        Returns
        -------
        scipy.sparse matrix or number
            The copy, or the key's value.
        """
        if key_and_default or named:
            return self._call("get", *key_and_default, **named)
        return self._held.copy()

    def _call(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        options = {key: _for_scipy(value) for key, value in options.items()}
        result = getattr(self._held, name)(*_for_scipy(arguments), **options)
        return self if result is self._held else adopted(result)

    def _method(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        if name in ("dot", "multiply", "maximum", "minimum") and any(
            map(_is_on_a_device, arguments)
        ):
            return getattr(self.tocsr(), name)(*arguments, **options)
        return self._call(name, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name.startswith("to") and name[2:] in unsupported.FORMATS:
            unsupported.refuse_format(name[2:])
        if callable(member := getattr(self._held, name)):
            return functools.partial(self._method, name)
        return self if member is self._held else adopted(member)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_held":
            super().__setattr__(name, value)
        else:
            setattr(self._held, name, _for_scipy(value))

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name for name in dir(self._held) if name[0] != "_")})

    def __getitem__(self, key: Any) -> Any:
        return adopted(self._held[_for_scipy(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._held[_for_scipy(key)] = _for_scipy(value)

    def __iter__(self) -> Iterator[Any]:
        return map(adopted, self._held)

    def __copy__(self) -> Self:
        return self.copy()

    def __getstate__(self) -> dict[str, Any]:
        return {"version": PICKLE_VERSION, "matrix": self._held}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, self)
        self._held = state["matrix"]

    __hash__ = None  # type: ignore[assignment]


def _binary(apply: Callable[[Any, Any], Any], is_reflected: bool = False) -> Any:
    def method(self: HostFormat, other: Any) -> Any:
        pair = (self.tocsr(), other) if _is_on_a_device(other) else _for_scipy((self, other))
        return adopted(apply(*pair[:: -1 if is_reflected else 1]))

    return method


def _in_place(apply: Callable[[Any, Any], Any]) -> Any:
    def method(self: HostFormat, other: Any) -> Any:
        result = apply(self._held, _for_scipy(other))
        return self if result is self._held else adopted(result)

    return method


def _define_operators() -> None:
    members = {f"__{name}__": _binary(getattr(operator, name)) for name in _COMPARISONS}
    for name in _ARITHMETIC:
        members[f"__{name}__"] = _binary(getattr(operator, name))
        members[f"__r{name}__"] = _binary(getattr(operator, name), True)
        members[f"__i{name}__"] = _in_place(getattr(operator, f"i{name}"))
    for name in ("neg", "abs", "round", "len", "bool", "contains", "delitem", "repr", "str"):
        members[f"__{name}__"] = functools.partialmethod(HostFormat._call, f"__{name}__")
    for name, member in members.items():
        setattr(HostFormat, name, member)


_define_operators()
