"""A pytest plugin that runs SciPy's own tests of `scipy.signal` on rocmini's kernels.

    pytest -p tests.scipy_signal_adapter --pyargs scipy.signal [--emulate gfx942]

On a GPU, signals go to the device and results come back. Tests of other functions are left out.
"""

import functools
import inspect
import re
from unittest import mock

import numpy as np
import pytest
import scipy.signal
from scipy._lib._array_api import xp_capabilities_table

from rocmini import signal
from rocmini.runtime.dispatch import default_backend
from rocmini.runtime.locating import is_cupy

from .adapters import deselect, importing, on_kernels, reason_among

pytest_plugins = ["tests.adapters"]

SCIPYS = {name: getattr(scipy.signal, name) for name in signal.__all__}
FILES = r"test_(signaltools|spectral|czt|upfirdn)\.py"
OURS = (
    r"Test(Convolve|FFTConvolve|OAConvolve|AllFreqConvolves|Correlate\w*|Hilbert2?|Resample)::"
    r"|Test(Periodogram|Welch|CSD|Coherence|Spectrogram|STFT|SampledSpectralRepresentations)::|czt"
    r"|Test(Convolve2d|LinearFilter\w*|FiltFilt|SOSFilt\w*|Decimate|Upfirdn)::"
    r"|test_(lfilter|filtfilt)"
)
# Where rocmini differs on purpose.
DIFFERENCES = {
    "GPUs have no long double": r"longdouble|Extended|float128|complex256",
    "GPUs have no objects": r"Decimal|object",
    "they ask for SciPy's own rounding": r"roundtrip_(nola_not|float32|scal)|convolve_method\[",
    "looking for NaN would synchronize": r"test_fft_nan",
    "they want hilbert2 to drop a Nyquist frequency": r"test_quadrant_values.*shape2",
    "errors are worded anew": r"test_0_rank_input",
}


def _adapted(name, target):
    function = getattr(signal, name)
    names = list(inspect.signature(function).parameters)
    signals = [i for i, key in enumerate(names) if key in ("x", "y", "in1", "in2", "Zxx")]

    @functools.wraps(function)
    def adapted(*arguments, **options):
        with on_kernels(target), mock.patch.multiple(scipy.signal, **SCIPYS):
            given = {id(x): x for i, x in enumerate(arguments) if i in signals}
            moved = {key: default_backend().upload(np.asarray(x)) for key, x in given.items()}
            arguments = [moved[id(x)] if i in signals else x for i, x in enumerate(arguments)]
            result = function(*arguments, **options)
        parts = [
            x.get() if is_cupy(x) else x for x in (result if type(result) is tuple else [result])
        ]
        return tuple(parts) if type(result) is tuple else parts[0]

    xp_capabilities_table[adapted] = xp_capabilities_table.get(SCIPYS[name])
    return adapted


def pytest_ignore_collect(collection_path):
    return (collection_path.is_file() and not re.fullmatch(FILES, collection_path.name)) or None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    with _replaced(collector.config):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with _replaced(item.config):  # some tests look their function up as they run
        return (yield)


def _replaced(config):
    target = config.getoption("--emulate")
    functions = {name: _adapted(name, target) for name in signal.__all__}
    return importing(re.escape(scipy.signal.__name__), functions)


def pytest_collection_modifyitems(config, items):
    deselect(config, items, reason_among({"other functions": f"^(?!.*({OURS}))", **DIFFERENCES}))
