"""Runs kernels through CuPy, which no other package imports."""

import cupy

from rocmini.runtime.versions import require_recent_cupy

require_recent_cupy(cupy.__version__)
