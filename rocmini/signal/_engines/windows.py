"""Windows as cache keys, so that each is computed and uploaded once."""

from typing import Any, NamedTuple

import numpy as np

from rocmini.runtime.arrays import check_numbers, check_size, to_host
from rocmini.runtime.cache import kept_result, kept_table
from rocmini.runtime.executor import Array, Backend
from rocmini.runtime.importing import scipy
from rocmini.runtime.locating import locate


class Window(NamedTuple):
    width: int
    name: Any = None  # for `scipy.signal.get_window`
    data: bytes = b""  # or the items themselves
    is_complex: bool = False

    @classmethod
    def named(cls, name: Any, width: int) -> "Window":
        check_size("the window", [width])
        try:
            hash(name)
        except TypeError:  # its parameters are lists or arrays
            parts = (to_host("window", p)[()] if hasattr(p, "shape") else p for p in name)
            return cls.given(cls(width, tuple(parts)).values())
        return cls(width, name)

    @classmethod
    def given(cls, window: Any) -> "Window":
        """From weights on the host or a GPU, whichever device the signal is on."""
        backend, array = locate("window", window)
        check_numbers("window", array)
        if array.ndim != 1:
            raise ValueError(f"window must be 1-D; got shape {array.shape}")
        is_complex = array.dtype.kind == "c"
        values = backend.download(array).astype(complex if is_complex else float)
        return cls(len(values), None, values.tobytes(), is_complex)

    @property
    def is_flat(self) -> bool:
        return self.name == "boxcar"

    def values(self) -> np.ndarray:
        if self.name is None:
            return np.frombuffer(self.data, complex if self.is_complex else float)
        return scipy.signal.get_window(self.name, self.width)

    def unit_values(self) -> np.ndarray:
        """The weights scaled to peak at 1, which changes no spectrum and keeps squares in range."""
        values = self.values()
        return values / peak if 0 < (peak := abs(values).max()) < np.inf else values

    def table(self, backend: Backend, dtype: np.dtype) -> Array:
        """`unit_values` in the precision of `dtype`, and padded with a zero to an even length."""
        char = dtype.char.upper() if self.is_complex else dtype.char.lower()
        return kept_table(backend, _padded, self, char, key_bytes=len(self.data))

    def sums(self) -> tuple[Any, Any, float]:
        """The sums of `unit_values`, their squares, and their squared magnitudes."""
        if self.is_flat:
            return np.float64(self.width), np.float64(self.width), np.float64(self.width)
        return kept_result(_sums, self, key_bytes=len(self.data))


def is_name(window: Any) -> bool:
    return isinstance(window, str | tuple)


def _padded(window: Window, char: str) -> np.ndarray:
    return np.pad(window.unit_values(), (0, window.width % 2)).astype(char)


def _sums(window: Window) -> tuple[Any, Any, float]:
    values = window.unit_values()
    return values.sum(), (values * values).sum(), (abs(values) ** 2).sum()
