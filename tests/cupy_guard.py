"""Fails a GPU test in which rocmini calls one of CuPy's sorts or whole-array reductions.

On ROCm those reductions read the array with a single block, and the sorts are not built for every
card. The package has its own, in `rocmini.primitives`.
"""

import functools
import sys

REDUCTIONS = "all any argmax argmin max mean min prod std sum var"
SORTS = "argpartition argsort partition sort"
# These pass on the calls of a user's program, or check results.
_MAY_CALL = "rocmini.commands", "rocmini.switch.fusing"


def _caller():
    """The module that called CuPy, or NumPy with a CuPy array."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "cupy",
        "numpy",
    ):
        frame = frame.f_back
    return frame.f_globals.get("__name__", "")


def _guarded(function, is_sort):
    @functools.wraps(function)
    def guarded(array, *arguments, **options):
        result, caller = function(array, *arguments, **options), _caller()
        if caller.startswith("rocmini.") and not caller.startswith(_MAY_CALL):
            is_whole = is_sort or (result.size == 1 and array.size > 1)
            assert not is_whole, f"{caller} calls CuPy's {function.__name__} on a whole array"
        return result

    return guarded


def install(cupy):
    owners = [(cupy.ndarray, name) for name in f"{REDUCTIONS} {SORTS}".split()]
    for owner, name in [*owners, (cupy, "count_nonzero"), (cupy, "lexsort")]:
        setattr(owner, name, _guarded(getattr(owner, name), "sort" in name or name in SORTS))
