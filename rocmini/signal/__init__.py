"""The filters and spectra of `scipy.signal`, in few passes through memory."""

from rocmini.fft import fftconvolve

from .analytic import hilbert, hilbert2
from .chirp_z import czt, zoom_fft
from .convolution import convolve, correlate, oaconvolve
from .convolution_2d import convolve2d, correlate2d
from .densities import coherence, csd, periodogram, welch
from .filtering import lfilter, sosfilt
from .multirate import decimate, resample_poly, upfirdn
from .resampling import resample
from .short_time import istft, spectrogram, stft
from .zero_phase import filtfilt, sosfiltfilt

__all__ = [
    "coherence",
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "csd",
    "czt",
    "decimate",
    "fftconvolve",
    "filtfilt",
    "hilbert",
    "hilbert2",
    "istft",
    "lfilter",
    "oaconvolve",
    "periodogram",
    "resample",
    "resample_poly",
    "sosfilt",
    "sosfiltfilt",
    "spectrogram",
    "stft",
    "upfirdn",
    "welch",
    "zoom_fft",
]
