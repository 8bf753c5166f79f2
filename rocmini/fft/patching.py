"""`rocmini.fft.patch_cupy`. The work is done in `rocmini.switch`."""

import importlib

from rocmini.runtime.replacing import Patch


def patch_cupy() -> Patch:
    """Send ``cupy.fft``, ``cupyx.scipy.fft`` and ``fftpack`` to rocmini, in every thread.

    It is ``rocmini.patch_cupy(sparse=False, signal=False, fuse=False)``.

    Returns
    -------
    Patch
        It lasts until its ``undo()``, or the end of its ``with`` block.
    """
    # By name, since the switch is a higher layer, which imports this package.
    return importlib.import_module("rocmini.switch").patch_cupy(
        sparse=False, signal=False, fuse=False
    )
