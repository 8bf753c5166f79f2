"""Transform, multiply and transform back, with the middle of that in one kernel."""

from rocmini.runtime.cache import SHARED
from rocmini.runtime.executor import Array, ArrayLike, Backend
from rocmini.runtime.integers import Integers
from rocmini.runtime.locating import locate

from ._execution.execute import execute
from ._problem import variants
from ._problem.broadcasting import (
    Factors,
    broadcast_with_output,
    broadcast_with_pre,
    check_real_side,
    checked_factors,
)
from ._problem.request import Kind, Request, along_axes, integers


def spectral_filter(
    x: ArrayLike,
    h: ArrayLike,
    axes: Integers | None = None,
    *,
    pre: ArrayLike | None = None,
    out: Array | None = None,
    post: ArrayLike | None = None,
    s: Integers | None = None,
    centered: bool = False,
) -> Array:
    """``post * ifftn(fftn(pre * x, s, axes) * h, s, axes)``, with its middle in one kernel.

    Parameters
    ----------
    x : array_like
        It alone sets the precision. If it is real the transforms are `rfftn` and `irfftn`, and its
        shape is restored.
    h : number or array_like
        The filter, which broadcasts against the spectrum: for real x, the half spectrum.
    axes : int or sequence of int, optional
        The axes to transform. The default is all.
    s : int or sequence of int, optional
        The lengths along `axes`, to which x is padded or cropped. The result has them too.
    pre, post : number or array_like, optional
        Factors on x and on the result. For real x they must be real.
    centered : bool
        For complex x: both transforms are centred, so h has its zero frequency in the middle.
    out : array, optional
        Receives the result. It must not overlap an input.

    Returns
    -------
    array
        Of x's floating dtype, on x's device. It is `out`, or new.

    Examples
    --------
    >>> only_the_mean = cp.asarray([1.0, 0.0, 0.0])
    >>> print(fft.spectral_filter(cp.arange(4.0), only_the_mean))
    [1.5 1.5 1.5 1.5]
    """
    backend, array = locate("x", x)
    if h is None:
        raise TypeError("h must be an array or a number; got None")
    factors = checked_factors(backend, pre=pre, h=h, post=post)
    array = broadcast_with_pre(backend, array, factors)
    kind = Kind("fftn" if array.dtype.kind == "c" else "rfftn")
    s, axes = integers("s", s), integers("axes", axes)
    request = along_axes(kind, array.shape, array.dtype, s, axes, None)
    check_real_side(variants.filtered(request), factors)
    request, array = broadcast_with_output(backend, request, array, "h", factors)
    request, array = broadcast_with_output(backend, request, array, "post", factors, is_filter=True)
    if centered:
        request, array = _cropped_about_the_centre(backend, request, array, factors)
        request = variants.centered(request)
    return execute(backend, variants.filtered(request), array, out, SHARED, factors=factors)


def _cropped_about_the_centre(
    backend: Backend, request: Request, x: Array, factors: Factors
) -> tuple[Request, Array]:
    """Crops x and `pre` as views, so that no intermediate axis is longer than the spectrum's."""
    starts = {a: (x.shape[a] // 2 - line.n // 2, line.n) for a, line in request.lines}
    crops = {a: slice(start, start + n) for a, (start, n) in starts.items() if n < x.shape[a]}
    if not crops:
        return request, x
    window = tuple(crops.get(axis, slice(None)) for axis in range(x.ndim))
    if "pre" in factors:
        factors["pre"] = backend.xp.broadcast_to(factors["pre"], x.shape)[window]
    x = x[window]
    return along_axes(request.kind, x.shape, x.dtype, request.lengths, request.axes, None), x
