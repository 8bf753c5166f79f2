"""Postponed work needs no more memory than CuPy does."""

import functools
import gc
import weakref

import numpy as np
import pytest

import rocmini
from rocmini.fusion._recording.rooms import Spare, assign_rooms
from rocmini.fusion.engine import Tree
from tests.third_party.fusion_checks import uncompiled

from .support import assert_alike, awake, compare

N = 2**17


def rebinding(xp, state):
    for _ in range(6):
        state["u"] = state["u"] * 0.5
        state["u"] = state["u"] + 1


def stencil(xp, state):
    for _ in range(3):
        state["u"] = state["u"] + 0.25 * (xp.roll(state["u"], 1) - state["u"])


def draining(xp, state):
    while state["rest"]:
        state["u"] = state["u"] + state["rest"].pop()


def unfused_terms(xp, state):
    for _ in range(6):
        state["u"] += xp.arange(N, dtype="d") * 0.5


def changing_size(xp, state):
    for dtype in "fdfd":
        state["u"] = state["u"].astype(dtype)
        state["u"] = state["u"] * 2


def in_place(xp, state):
    x, (v, w, *_) = state["u"], state["rest"]
    for _ in range(10):
        x += v
        v -= x
        v *= 0.99
        v += w
        w *= 0.5
        w += x


def mirrored(xp, state):
    a, b = state["u"], state["rest"][0]
    a += b
    b += a[::-1]
    a -= b[::-1]
    b *= a[::-1]


def narrowing(xp, state):
    state["v"] = abs(state["u"] * 1j) ** 2
    state["u"] += state.pop("v")[0]


WORKS = [rebinding, stencil, draining, unfused_terms, changing_size, in_place, mirrored, narrowing]


def peak_of(cupy, work):
    """The most bytes in use, and the result."""

    class Peak(cupy.cuda.MemoryHook):
        level = most = 0

        def malloc_postprocess(self, mem_size, **_):
            self.level += mem_size
            self.most = max(self.most, self.level)

        def free_postprocess(self, mem_size, **_):
            self.level -= mem_size

    gc.collect()  # or the arrays of earlier tests would lower the count
    with Peak() as peak:
        state = {"u": cupy.arange(N, dtype="d"), "rest": [cupy.ones(N) for _ in range(4)]}
        cupy.cuda.get_current_stream().synchronize()
        peak.most = peak.level
        work(cupy, state)
        result = state["u"].get()
    return peak.most, result


def assert_no_higher(found, plain):
    assert_alike(found[1], plain[1])
    assert found[0] <= plain[0]


@pytest.mark.pool
@pytest.mark.parametrize("work", WORKS)
def test_the_peak_is_no_higher(cupy, work):
    assert_no_higher(peak_of(cupy, rocmini.fuse(work)), peak_of(cupy, work))


@pytest.mark.pool
@pytest.mark.parametrize("work", [w for w in WORKS if w not in (unfused_terms, narrowing)])
def test_the_peak_is_no_higher_if_compiling_fails(cupy, monkeypatch, work):
    """The two that are left out give up a buffer that CuPy's kernels must then allocate again."""
    monkeypatch.setattr("rocmini.switch.fusing.tape.TAPE.tree", Tree())
    with uncompiled(), rocmini.profile() as seen:
        assert_no_higher(peak_of(cupy, rocmini.fuse(work)), peak_of(cupy, work))
    assert not seen.launches


@pytest.mark.pool
@pytest.mark.parametrize("work", WORKS)
def test_the_peak_is_no_higher_before_a_loop_is_hot(cupy, work):
    plain = peak_of(cupy, work)
    with awake(), rocmini.profile() as seen:
        assert_no_higher(peak_of(cupy, work), plain)
    assert not seen.launches


@pytest.mark.pool
def test_the_peak_is_no_higher_as_a_loop_gets_hot_and_is_left(cupy, monkeypatch):
    def loop(xp, state, is_last=False):
        for _ in range(40):
            state["u"] += 1
        state["v"] = abs(state["u"] * 1j) ** 2
        state["u"] -= state["v"] if is_last else state["v"][::-1]

    monkeypatch.setattr("rocmini.fusion._recording.stretches._FIRST_WORK", 1)
    works = [loop] * 4 + [functools.partial(loop, is_last=True)]
    plain, fused = {work: peak_of(cupy, work) for work in {*works}}, []
    with awake():
        for work in works:
            with rocmini.profile() as seen:
                assert_no_higher(peak_of(cupy, work), plain[work])
            fused.append(bool(seen.launches))
    assert fused == [False, False, False, True, True]


def test_a_stretch_is_not_split_if_that_saves_no_memory(cupy, monkeypatch):
    monkeypatch.setattr("rocmini.switch.fusing.buffers.Buffers.room", -(2**40))
    launches = compare(cupy, lambda xp, x: (x * 3 - 1) * x + 2, np.arange(77.0), is_exact=True)
    assert len(launches) == 1


@pytest.fixture
def limit(cupy):
    """Call it with the bytes by which the pool may grow."""
    pool = cupy.get_default_memory_pool()

    def set_limit(more):
        gc.collect(), pool.free_all_blocks()
        pool.set_limit(pool.total_bytes() + more)

    yield set_limit
    pool.set_limit(0)


@pytest.mark.pool
def test_a_transform_with_no_room_for_its_scratch_fails_at_its_line(cupy, cold, limit):
    @rocmini.fuse
    def work(x):
        try:
            return rocmini.fft.fft(x)
        except MemoryError:
            return "smaller"

    x = cupy.ones(1_000_003, "D")
    limit(x.nbytes + 4096)
    assert work(x) == "smaller"


@pytest.mark.pool
def test_work_that_finds_no_memory_is_finished_later_or_dropped(cupy, limit):
    kept, x = [], cupy.arange(8.0 * N)

    @rocmini.fuse
    def work():
        kept.append(x + 1)
        kept[0][1:] += kept[0][:-1]  # for which CuPy too needs a copy

    for is_dropped in (False, True):
        limit(x.nbytes + 4096)
        with uncompiled(), pytest.raises(MemoryError):
            work()
        if is_dropped:
            kept.clear()
            assert x[1].get() == 1
        cupy.get_default_memory_pool().set_limit(0)
        assert is_dropped or kept.pop()[:3].tolist() == [1, 3, 5]
    rocmini.fuse(int)()


def test_nothing_is_kept(cupy):
    gc.disable()
    try:
        x = cupy.ones(5)
        held = weakref.ref(x), weakref.ref(rocmini.fuse(abs)(x))
        del x
        assert [ref() for ref in held] == [None, None]
    finally:
        gc.enable()


def test_the_tree_of_stretches_is_bounded(cupy, monkeypatch):
    from rocmini.switch.fusing.tape import TAPE

    monkeypatch.setattr("rocmini.fusion._recording.stretches._MAX_STRETCHES", 10)
    for n in range(2, 30):
        assert_alike(rocmini.fuse(abs)(cupy.ones(n)), np.ones(n))
    assert len(TAPE.tree.root.next) <= 10


def test_temporaries_share_rooms_only_in_turn(rng):
    for _ in range(200):
        names = [*range(3), *"abcdef"]
        uses = [{names[i] for i in rng.integers(9, size=2)} for _ in range(10)]
        sizes = {name: int(rng.integers(1, 4)) for name in "abcdef"}
        spares = {i: Spare(3, *map(bool, rng.integers(2, size=2))) for i in range(3)}
        rooms = assign_rooms(uses, sizes, spares, 3)
        for step in range(10):
            before, after = set().union(*uses[: step + 1]), set().union(*uses[step:])
            taken = [rooms.of[name] for name in sizes.keys() & before & after]
            taken += [
                i
                for i, spare in spares.items()
                if (i in before or not spare.is_blank) and (i in after or not spare.is_spent)
            ]
            assert len(taken) == len(set(taken))
        assert all([3, 3, 3, *rooms.new][room] >= sizes[name] for name, room in rooms.of.items())
