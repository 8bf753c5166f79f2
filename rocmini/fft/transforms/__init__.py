"""SciPy's transforms, with SciPy's signatures and a few more keywords."""

from .fourier import fft, fft2, fftn, ifft, ifft2, ifftn
from .hermitian import hfft, hfft2, hfftn, ihfft, ihfft2, ihfftn
from .real import irfft, irfft2, irfftn, rfft, rfft2, rfftn
from .trigonometric import dct, dctn, dst, dstn, idct, idctn, idst, idstn

__all__ = [
    "dct", "dctn", "dst", "dstn", "fft", "fft2", "fftn", "hfft", "hfft2", "hfftn", "idct", "idctn",
    "idst", "idstn", "ifft", "ifft2", "ifftn", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2",
    "irfftn", "rfft", "rfft2", "rfftn",
]  # fmt: skip
