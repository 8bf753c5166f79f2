"""`scipy.fft` for CuPy arrays. The module is also a backend for `scipy.fft.set_backend`."""

import sys
from typing import TYPE_CHECKING, Any

from rocmini.runtime.importing import lazy_names

__all__ = [
    "Plan", "cache_clear", "cache_info", "dct", "dctn", "dst", "dstn", "fft", "fft2", "fftconvolve",
    "fftfreq", "fftn", "fftshift", "fht", "fhtoffset", "get_fft_plan", "get_workers", "hfft",
    "hfft2", "hfftn", "idct", "idctn", "idst", "idstn", "ifft", "ifft2", "ifftn", "ifftshift",
    "ifht", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "next_fast_len", "patch_cupy",
    "prev_fast_len", "register_backend", "rfft", "rfft2", "rfftfreq", "rfftn", "set_backend",
    "set_cache_limit", "set_global_backend", "set_workers", "skip_backend", "specialize_after",
    "spectral_filter", "twiddles",
]  # fmt: skip

if TYPE_CHECKING:
    from scipy.fft import (
        fhtoffset,
        get_workers,
        next_fast_len,
        prev_fast_len,
        register_backend,
        set_backend,
        set_global_backend,
        set_workers,
        skip_backend,
    )

    from .cache import cache_clear, cache_info, set_cache_limit, specialize_after
    from .convolution import fftconvolve
    from .hankel import fht, ifht
    from .helpers import fftfreq, fftshift, ifftshift, rfftfreq
    from .patching import patch_cupy
    from .pipelines import spectral_filter
    from .plan import Plan, get_fft_plan
    from .tables import twiddles
    from .transforms import (
        dct,
        dctn,
        dst,
        dstn,
        fft,
        fft2,
        fftn,
        hfft,
        hfft2,
        hfftn,
        idct,
        idctn,
        idst,
        idstn,
        ifft,
        ifft2,
        ifftn,
        ihfft,
        ihfft2,
        ihfftn,
        irfft,
        irfft2,
        irfftn,
        rfft,
        rfft2,
        rfftn,
    )
else:
    # The switch needs only the engine, and a program on the GPU may never need SciPy.
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "scipy.fft": "fhtoffset get_workers next_fast_len prev_fast_len register_backend "
            "set_backend set_global_backend set_workers skip_backend",
            ".cache": "cache_clear cache_info set_cache_limit specialize_after",
            ".convolution": "fftconvolve",
            ".hankel": "fht ifht",
            ".helpers": "fftfreq fftshift ifftshift rfftfreq",
            ".patching": "patch_cupy",
            ".pipelines": "spectral_filter",
            ".plan": "Plan get_fft_plan",
            ".tables": "twiddles",
            ".transforms": "fft fft2 fftn ifft ifft2 ifftn rfft rfft2 rfftn irfft irfft2 irfftn "
            "hfft hfft2 hfftn ihfft ihfft2 ihfftn dct dctn idct idctn dst dstn idst idstn",
        },
    )

__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if method.__name__ not in __all__:
        return NotImplemented
    return getattr(sys.modules[__name__], method.__name__)(*args, **kwargs)
