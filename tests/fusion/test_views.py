"""Where one view lies within another, against the addresses of their items."""

import numpy as np

from rocmini.fusion._recording.views import View, locate


def view_of(base, array):
    offset = array.ctypes.data - base.ctypes.data
    return View.of(0, offset, array.shape, array.dtype, array.strides)


def random_part(rng, array):
    steps = rng.choice([1, 1, 1, -1, 2], array.ndim).tolist()
    ends = [
        sorted(rng.integers(0, n, 2).tolist()) if rng.random() < 0.5 else (0, n)
        for n in array.shape
    ]
    part = array[tuple(slice(a, b + 1) for a, b in ends)][
        tuple(slice(None, None, s) for s in steps)
    ]
    return part.transpose(rng.permutation(array.ndim))


def test_views_are_located_exactly(rng):
    base, located = np.arange(120.0), 0
    for _ in range(2000):
        outer = random_part(rng, base.reshape(4, 5, 6))
        is_within = rng.random() < 0.5
        inner = random_part(rng, outer if is_within else base.reshape(rng.permutation([4, 5, 6])))
        views = view_of(base, inner), view_of(base, outer)
        assert View.overlaps(*views) == np.isin(inner, outer).any()
        assert not views[1].covers(views[0]) or np.isin(inner, outer).all()
        if location := locate(*views):
            at = np.indices(inner.shape)
            index = [
                start + step * (0 if a is None else at[a]) for a, start, step in location.mapping
            ]
            assert (outer[tuple(index)] == inner).all()
            located += 1
        assert location or not is_within
    assert located > 1000
