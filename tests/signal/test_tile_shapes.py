"""Whatever the problem, a tile's buffers fit in LDS and do not overlap."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from rocmini.runtime.cards.target import TARGETS
from rocmini.runtime.cards.tuning import CHOICES
from rocmini.signal._filters.tile_shapes import best_separable_shape, best_tile
from rocmini.signal._filters.tiles import Block, Side

TUNINGS = list(itertools.product(CHOICES["filter_threads"], CHOICES["filter_run_bytes"]))


def reach(buffer, run, *rounded):
    """Its end, where the sizes along these axes are whole runs."""
    sizes = [-(-n // run) * run if a in rounded else n for a, n in enumerate(buffer.sizes)]
    return buffer.start + 1 + sum((n - 1) * pitch for n, pitch in zip(sizes, buffer.pitches))


@pytest.mark.parametrize(("threads", "run_bytes"), TUNINGS)
def test_buffers_fit(rng, threads, run_bytes):
    card = TARGETS["gfx942"]
    tuning = replace(card.tuning, filter_threads=threads, filter_run_bytes=run_bytes)
    for _ in range(150):
        block = Block.of(np.dtype(rng.choice([*"fdD"])), replace(card, tuning=tuning))
        lengths, taps = (np.int_(n ** rng.random(3) ** 2).tolist() for n in (10**5, 3000))
        strides = [4 * math.prod(lengths[:a]) for a in rng.permutation(3).tolist()]
        sides = [Side(n, n, step, step, 0, 4, k) for n, step, k in zip(lengths, strides, taps)]
        is_small, in_order = rng.random(2) < 0.3
        _, piece, loaded, summed, _ = best_tile(sides, [], block, in_order, is_small).shape
        run = 1 if is_small else block.run
        assert (piece[0] + 3) // 4 * 4 * piece[1] * piece[2] <= loaded.start
        assert reach(loaded, run) + -summed.sizes[0] % run <= summed.start
        assert reach(summed, run, 0) <= block.capacity
        assert piece[0] == sides[2].taps or sides[2].taps > 800 or not in_order
        assert math.prod(summed.sizes) <= threads * run
        if shape := best_separable_shape([*sides[:2], sides[2]._replace(taps=1)], block):
            _, _, loaded, summed, stored = shape
            assert reach(loaded, block.run) + -stored.sizes[0] % block.run <= summed.start
            assert reach(stored, block.run, 1) <= summed.start
            assert reach(summed, block.run, 0) + -stored.sizes[1] % block.run <= block.capacity
