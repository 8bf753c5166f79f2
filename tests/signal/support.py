import numpy as np
import scipy.signal

import rocmini
from tests.support import assert_close


def results(where, name, *signals, **options):
    """rocmini's, as a tuple of NumPy arrays."""
    moved = {id(x): where.put(x) for x in signals}
    found = getattr(rocmini.signal, name)(*(moved[id(x)] for x in signals), **options)
    return tuple(map(where.get, found if type(found) is tuple else (found,)))


def check(where, name, *signals, eps=8, **options):
    """The dtypes of SciPy's results, and their values for signals in double precision."""
    wide = {id(x): x.astype(np.promote_types(x.dtype, float)) for x in signals}
    narrow, exact = (
        result
        if type(result := getattr(scipy.signal, name)(*given, **options)) is tuple
        else (result,)
        for given in (signals, [wide[id(x)] for x in signals])
    )
    found = results(where, name, *signals, **options)
    if name == "istft":  # SciPy's times count along the first axis, whichever that is
        narrow, exact = (
            (np.arange(len(found[0])) / options.get("fs", 1), x) for _, x in (narrow, exact)
        )
    for ours, typed, expected in zip(found, narrow, exact, strict=True):
        assert ours.dtype == typed.dtype
        assert_close(ours, expected, eps)
    return found[-1]


def launches(where, name, *signals, **options):
    """The names of the kernels of a second call."""
    results(where, name, *signals, **options)
    with rocmini.profile() as seen:
        results(where, name, *signals, **options)
    return [launch.name for launch in seen.launches if launch.name != "ramp"]


def compiled(job):
    """The names of the kernels that a job compiles or loads."""
    with rocmini.profile() as seen:
        job()
    return [compile.name for compile in seen.compiles]
