"""`rocmini.fuse`."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from rocmini.runtime.dispatch import default_backend

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@functools.cache
def _sessions() -> Any:
    """By name, since the switch is a higher layer. It alone knows CuPy's private names."""
    return importlib.import_module("rocmini.switch.fusing.sessions")


class Fused(Generic[Arguments, Result]):
    """What `fuse` returns. Call it as the function itself."""

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function

    def __call__(self, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if (backend := default_backend()).on_gpu:
            return _sessions().call_fused(backend, self._function, arguments, options)
        return self._function(*arguments, **options)

    def explain(self, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> str:
        """Call the function, and say how it ran.

        Parameters
        ----------
        *arguments, **options
            The function's own.

        Returns
        -------
        str
            A line for each fused kernel, and one for each break, with its source line and cause.
        """
        if (backend := default_backend()).on_gpu:
            return _sessions().explain(backend, self._function, arguments, options)
        self._function(*arguments, **options)
        return f"no kernels: the function ran as it is, on {backend.description}"

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> str:
        return self.__qualname__  # type: ignore[attr-defined]


class _Method(functools.partial[Any]):
    """A fused function that is bound to an object."""

    def explain(self, /, *arguments: Any, **options: Any) -> str:
        return self.func.explain(*self.args, *arguments, **options)  # type: ignore[attr-defined]

    def __reduce__(self) -> Any:
        return getattr, (*self.args, self.func.__name__)


def fuse(function: Callable[Arguments, Result]) -> Fused[Arguments, Result]:
    """Run a function's transforms and elementwise work in as few kernels as can hold them.

    Parameters
    ----------
    function : callable
        A function or a method of ordinary CuPy code. Its body runs on every call, and sees CuPy's
        own arrays. Whatever cannot be fused goes to CuPy.

    Returns
    -------
    Fused
        It gives the function's results, with sums and transforms within rounding. ``explain(...)``
        calls it too, and returns a line for each kernel and for each break.

    Notes
    -----
    Without a GPU, and inside `emulate`, the function is simply called.

    References
    ----------
    Kristensen, Lund, Blum and Avery, "Fusion of parallel array operations", PACT, 2016.

    Suhan et al., "LazyTensor: combining eager execution with domain-specific compilers",
    arXiv:2102.13267, 2021.

    Examples
    --------
    >>> @rocmini.fuse
    ... def smooth(x, gain):
    ...     return 2 * fft.irfft(fft.rfft(x + 1) * gain)
    >>> with rocmini.emulate("gfx942"):
    ...     print(smooth(np.arange(4.0), np.array([1.0, 0.0, 0.0])))
    [5. 5. 5. 5.]
    """
    if not callable(function):
        raise TypeError(f"function must be callable; got {type(function).__name__}")
    return Fused(function)
