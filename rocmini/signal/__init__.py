"""The FFT-based functions of `scipy.signal`, in one or two passes through memory."""

from rocmini.fft import fftconvolve

from .analytic import hilbert, hilbert2
from .chirp_z import czt, zoom_fft
from .convolution import convolve, correlate, oaconvolve
from .densities import coherence, csd, periodogram, welch
from .resampling import resample
from .short_time import istft, spectrogram, stft

__all__ = [
    "coherence",
    "convolve",
    "correlate",
    "csd",
    "czt",
    "fftconvolve",
    "hilbert",
    "hilbert2",
    "istft",
    "oaconvolve",
    "periodogram",
    "resample",
    "spectrogram",
    "stft",
    "welch",
    "zoom_fft",
]
