"""What a fused function shares with the program around it."""

import collections
import dataclasses
import pickle
import traceback
import types

import numpy as np
import pytest

import rocmini
from rocmini.runtime.deferring import current

from .support import assert_alike

X = np.arange(8.0)
Pair = collections.namedtuple("Pair", "first second")


@rocmini.fuse
def doubled(x):
    """Twice x."""
    return x * 2


class Model:
    def __init__(self, u):
        self.u, self.dt, self.history = u, 1.0, []

    @rocmini.fuse
    def step(self, force):
        self.u = self.u + force * self.dt
        self.history.append({"force": force, "u": self.u})
        self.state = self.u * 2, (self.u * 3,)


def test_on_the_host_it_is_simply_called():
    assert rocmini.fuse(type)(X) is np.ndarray
    assert "no kernels" in doubled.explain(X)


def test_it_looks_like_the_function():
    assert (doubled.__name__, doubled.__doc__) == ("doubled", "Twice x.")
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    assert pickle.loads(pickle.dumps(Model(X).step)).args[0].dt == 1
    with pytest.raises(TypeError, match="function must be callable"):
        rocmini.fuse(X)


def test_a_method_is_live_and_leaves_plain_arrays(where):
    model, force = Model(where.put(X)), where.put(X)
    model.step(force)
    model.dt = 0.5
    model.step.explain(force=force)
    assert_alike(model.u, 2.5 * X)
    left = [
        model.u,
        model.state[0],
        *model.state[1],
        *(array for entry in model.history for array in entry.values()),
    ]
    assert {type(array) for array in left} == {type(force)}
    assert model.history[0]["force"] is force


def test_containers_go_in_and_come_out(cupy):
    @dataclasses.dataclass(slots=True, frozen=True)
    class Box:
        item: object

    @rocmini.fuse
    def work(pair, state, items):
        state["new"] = state["old"] * 2
        items.append(items[0] * 2)
        return Pair(pair.first * 2, {"same": pair.second}), Box(pair.second * 2)

    x = cupy.asarray(X)
    state, items = {"old": x}, [x]
    with rocmini.profile() as seen:
        (first, second), box = work(Pair(x, x), state, items=items)
    assert rocmini.fuse(lambda a, b: a is b)(x, x)
    assert len(seen.launches) == 1
    assert second["same"] is state["old"] is items[0] is x
    for result in (first, state["new"], items[1], box.item):
        assert type(result) is type(x)
        assert_alike(result, 2 * X)


@pytest.mark.real_gpu
def test_results_are_true_arrays_wherever_they_go(cupy):
    import cupyx.jit

    @cupyx.jit.rawkernel()
    def sized(a):
        a[0] = a.size

    @rocmini.fuse
    def work(x, settings):
        results = [x * settings["gain"] for _ in range(600)]
        assert {type(result) for result in results} == {cupy.ndarray}
        sized((1,), (1,), (results[0],))
        return results

    first, *rest = work(cupy.asarray(X), types.MappingProxyType({"gain": 2}))
    assert_alike(first, np.r_[8, 2 * X[1:]])
    assert all((result.get() == 2 * X).all() for result in rest)


def test_results_share_memory_as_the_plain_ones_do(cupy):
    @rocmini.fuse
    def work(x):
        y = x * 2
        return y, y[::2], x * 2, x[1:], x.conj()

    x = cupy.asarray(X)
    y, view, twin, tail, same = work(x)
    y[...] = tail[...] = 0
    assert same is x
    assert not view.any()
    assert not x.any()
    assert_alike(twin, 2 * X)


def test_control_flow_on_values(cupy):
    @rocmini.fuse
    def halved(x):
        while (x * x).sum() > 1:
            x = x * 0.5
        return x, f"{x.max():.4f}", float(x[1]), len(x), [float(item) for item in x][2]

    assert halved(cupy.asarray(X))[1:] == ("0.4375", 0.0625, 8, 0.125)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda xp, x: x + x[:3],
        lambda xp, x: x[9],
        lambda xp, x: x[0, 0],
        lambda xp, x: x.sum(axis=2),
        lambda xp, x: x.astype("u1") + 300,
        lambda xp, x: x.__iadd__(1j),
        lambda xp, x: x[:2].__setitem__(..., x),
        lambda xp, x: x & x,
        lambda xp, x: x + "1",
        lambda xp, x: x.transpose(1, 0),
        lambda xp, x: x.no_such_thing,
        lambda xp, x: xp.fft.fft(x, norm="none"),
        lambda xp, x: xp.fft.fftshift(x, 3),
        lambda xp, x: rocmini.fft.fft(x, n=0),
    ],
)
def test_errors_are_the_librarys_own(cupy, mistake):
    xp, kept = cupy, {}
    with pytest.raises(Exception, match=".") as plain:
        mistake(xp, cupy.asarray(X))
    names = dict(vars(xp.fft)), dict(vars(xp)), dict(vars(xp.ndarray))

    def work(x):
        kept["y"] = x * 2
        mistake(xp, x * 2)

    with pytest.raises(plain.type) as fused:
        rocmini.fuse(work)(cupy.asarray(X))
    assert "<lambda>" in [frame.name for frame in traceback.extract_tb(fused.tb)]
    assert current.tape is None
    assert (vars(xp.fft), vars(xp), vars(xp.ndarray)) == names
    assert type(kept["y"]) is xp.ndarray
    assert_alike(kept["y"], 2 * X)


def test_nested_functions_share_their_kernels(cupy):
    outer, x = rocmini.fuse(lambda x: doubled(doubled(x) + 1)), cupy.asarray(X)
    with rocmini.profile() as seen:
        assert_alike(outer(x), 4 * X + 2)
    assert len(seen.launches) == 1


def test_explain_names_the_line_and_the_cause(cupy):
    xp = cupy

    @rocmini.fuse
    def work(x):
        return xp.cumsum(x * 2) * x

    first, cause, last = work.explain(cupy.asarray(X)).splitlines()
    line = work.__wrapped__.__code__.co_firstlineno + 2
    assert (first, last) == ("kernel 1: multiply, on (8,)", "kernel 2: multiply, on (8,)")
    assert cause == f"break at test_calls.py:{line}: `cumsum` is not fused"


def test_explain_names_what_a_library_was_asked_for(cupy):
    work = rocmini.fuse(lambda x: (cupy.cumprod(x * 2), cupy.log(x + 1j), (x + 1).get()))
    causes = [line.split(": ")[1] for line in work.explain(cupy.asarray(X)).splitlines()[1::2]]
    assert causes[:2] == ["`cumprod` is not fused", "`log` is not fused"] and len(causes) == 3
