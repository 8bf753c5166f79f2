"""Reads, writes and waits keep the program's order, whoever makes them."""

import ctypes
import signal
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import rocmini
from rocmini.runtime.cache import SHARED
from rocmini.runtime.deferring import current
from tests.third_party.fusion_checks import poisoned, uncompiled

from .support import assert_alike, awake, on_host

X = np.array([5.0, 3, 8, 1])
PACKAGE = str(Path(rocmini.__file__).parent)
TWICE = 'extern "C" __global__ void twice(double* x) { x[threadIdx.x] *= 2; }'
WRITES = """
    s.a %= 2; s.a //= 2; s.a.sort(); s.a.set(X[::-1].copy()); s.a.put([0], 9); s.a.fill(0)
    xp.cumsum(s.a, out=s.a); xp.exp(s.a, out=s.a); twice((1,), (4,), (s.a,)); s.a[[1, 2]] = 0
    xp.split(s.a, 2)[1][...] = 7; s.a.__iadd__(1).__isub__(1); xp.add.at(s.a, [0, 0], 1)
    s.a.data.memset(0, 8); twice((1,), (4,), (s.a,), stream=xp.cuda.Stream.null); inner(s)
    xp.ElementwiseKernel('', 'raw T a', 'a[i] = i')(s.a, size=2)
    rocmini.fft.dct(s.a, overwrite_x=True)
"""


@pytest.fixture(autouse=True)
def poison(cupy):
    with poisoned():
        yield


@pytest.mark.parametrize(
    "text", [t.strip() for t in WRITES.replace("\n", ";").split(";") if t.strip()]
)
def test_a_write_to_any_array(cupy, cold, text):
    def inner(s):
        s.a += s.a * 2

    def work(s, x, inner):
        y = x * s.a
        exec(text, {**globals(), **locals(), "xp": cupy, "twice": cupy.RawKernel(TWICE, "twice")})
        return y, s.a + 0

    states = [types.SimpleNamespace(a=cupy.asarray(X)) for _ in range(2)]
    for _ in range(4):
        expected = work(states[0], cupy.asarray(X), inner)
        results = rocmini.fuse(work)(states[1], cupy.asarray(X), rocmini.fuse(inner))
        for result, wanted in zip(results, expected):
            assert_alike(result, wanted)


def test_an_event_waits_for_what_was_recorded(cupy):
    @rocmini.fuse
    def work(batch, following):
        y = batch * 3
        copier.wait_event(main.record())
        batch.set(following, stream=copier)
        copier.synchronize()
        return y

    main, copier = cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True)
    batch = cupy.zeros(2**18)
    for i in range(3):
        assert_alike(work(batch, np.full(2**18, i + 1.0)), np.full(2**18, 3.0 * i))


def test_another_stream(cupy):
    @rocmini.fuse
    def work(x, other):
        y = x * 2
        other.wait_event(cupy.cuda.get_current_stream().record())
        with other:
            z = y + 1
        other.synchronize()
        return z * 2

    x, other = cupy.ones(2**18), cupy.cuda.Stream(non_blocking=True)
    assert (work(x, other) == 6).all()
    assert "a stream is used" in work.explain(x, other)


@pytest.mark.parametrize(
    "wait",
    [
        lambda xp: xp.cuda.Device().synchronize(),
        lambda xp: xp.cuda.runtime.deviceSynchronize(),
        lambda xp: xp.cuda.Stream.null.synchronize(),
        lambda xp: xp.cuda.Event().record(),
        lambda xp: xp.cuda.get_current_stream().done,
    ],
)
def test_a_wait_includes_what_was_recorded(cupy, wait):
    @rocmini.fuse
    def work(x):
        _kept = x * 2
        wait(cupy)
        return len(seen._pending)

    with rocmini.profile() as seen:
        assert work(cupy.asarray(X)) == 1


def test_a_wait_that_was_imported_by_name_before_rocmini(cupy):
    script = """if True:
        import cupy
        from cupy.cuda import runtime
        from cupy.cuda.runtime import deviceSynchronize as wait
        import rocmini
        x = cupy.ones(3)
        print(rocmini.fuse(lambda: (x + 1, wait(), x + 2, runtime.deviceSynchronize())).explain())
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).count("waits") == 2


@pytest.mark.pool
@pytest.mark.parametrize("is_inside", [True, False])
@pytest.mark.parametrize("use", ["y.data.ptr", "y.__cuda_array_interface__", "other.use()"])
def test_a_wait_that_another_library_made_is_made_again(cupy, monkeypatch, use, is_inside):
    from rocmini.switch.fusing import flushing

    @rocmini.fuse
    def work():
        y = x * 2
        x.cumsum()  # which runs that product, but only after such a wait
        if is_inside:
            eval(use, {"y": y, "other": other})
            wait.assert_called_once_with(0)
        return y

    x, other = cupy.ones(99), cupy.cuda.Stream(non_blocking=True)
    monkeypatch.setattr("rocmini.switch.exports.NOTES.has_peers", use == "other.use()")
    with cupy.cuda.Stream.null:
        monkeypatch.setattr(flushing, "_synchronize", wait := mock.Mock())
        eval(use, {"y": work(), "other": other})
        wait.assert_called_once_with(0)


def test_the_switch_ends_while_another_thread_fuses(cupy):
    script = """if True:
        import sys, threading, rocmini, cupy
        from rocmini.switch.fusing import sessions
        def work():
            while not done.is_set():
                step(x)
        step, x, done = rocmini.fuse(abs), cupy.ones(8), threading.Event()
        step(x)
        sys.setswitchinterval(1e-5)
        (thread := threading.Thread(target=work)).start()
        for _ in range(100):
            with rocmini.patch_cupy(fft=False, sparse=False, signal=False):
                sessions.wake()
        done.set()
        thread.join()
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_other_threads_old_and_new(cupy):
    twice = cupy.RawKernel(TWICE, "twice")

    @rocmini.fuse
    def work(x, old):
        y = x + 1
        old.submit(twice, (1,), (4,), (x,)).result()
        z = x + y
        (new := threading.Thread(target=twice, args=((1,), (4,), (z,)))).start()
        new.join()
        return y, old.submit(cupy.cumsum, z + 1).result()

    with ThreadPoolExecutor(1) as old:
        old.submit(cupy.ones, 1).result()
        y, total = work(cupy.asarray(X), old)
    assert_alike(y, X + 1)
    assert_alike(total, np.cumsum(6 * X + 3))


def test_fused_calls_in_several_threads(cupy):
    x, meeting = cupy.asarray(X), threading.Barrier(3)

    @rocmini.fuse
    def work(number):
        y = x * number
        meeting.wait(60)
        return others.submit(lambda: on_host(y)).result() + on_host(y * 2)

    def call(number):
        with cupy.cuda.Stream():
            return work(number)

    with ThreadPoolExecutor(3) as threads, ThreadPoolExecutor(1) as others:
        for number, result in enumerate(threads.map(call, range(3))):
            assert_alike(result, 3 * X * number)


EXPORTS = {
    "ptr": lambda xp, x: x.data.ptr,
    "interface": lambda xp, x: x.__cuda_array_interface__["data"][0],
    "dlpack": lambda xp, x: xp.from_dlpack(x).data.ptr,
}


def foreign_write(cupy, address, values):
    """As another library makes it, past all of CuPy's hooks."""
    name = "hipMemcpy" if cupy.cuda.runtime.is_hip else "cuMemcpy"
    maps = Path("/proc/self/maps").read_text().split()
    library = next(p for p in maps if ("amdhip64" if "hip" in name else "libcuda.so") in p)
    pointers = ctypes.c_void_p(address), ctypes.c_void_p(values.ctypes.data)
    with mock.patch("tests.third_party.fusion_checks._poisoning", [None]):
        assert (
            getattr(ctypes.CDLL(library), name)(*pointers, ctypes.c_size_t(values.nbytes), 4) == 0
        )


@pytest.mark.parametrize("way", EXPORTS)
def test_memory_that_another_library_can_reach(cupy, way):
    x = cupy.asarray(X)
    address = EXPORTS[way](cupy, x[:])

    @rocmini.fuse
    def work():
        y = x * 2
        foreign_write(cupy, address, -X)
        made = y + x
        foreign_write(cupy, EXPORTS[way](cupy, made), np.zeros(1))
        return y, made

    y, made = work()
    assert_alike(y, 2 * X)
    assert_alike(made, np.r_[0, X[1:]])
    assert "shared with other code" in work.explain()


def test_memory_that_the_program_allocated(cupy):
    pointer = cupy.cuda.alloc(X.nbytes)
    (x := cupy.ndarray(4, float, pointer)).set(X)
    y, _ = rocmini.fuse(lambda: (x * 2, foreign_write(cupy, pointer.ptr, -X)))()
    assert_alike(y, 2 * X)


@pytest.mark.real_gpu
def test_cupys_own_libraries_export_nothing(cupy):
    x = cupy.random.default_rng(0).standard_normal((8, 8))
    arrays = x, x @ x, x.dot(x), x.sum(0), x.sum(), x.max(1), x.cumsum(), cupy.random.rand(8)
    arrays += cupy.linalg.inv(x), cupy.fft.fft(x), cupy.sort(x), x[None] @ x[None]
    reports = [rocmini.fuse(abs).explain(array) for array in arrays]
    assert [i for i, report in enumerate(reports) if "break" in report] == []


def test_arrays_that_are_older_than_the_import_are_taken_to_be_shared(cupy):
    script = "import cupy; x = cupy.ones(3); import rocmini; print(rocmini.fuse(abs).explain(x))"
    assert "shared" in subprocess.check_output([sys.executable, "-c", script], text=True)


def attributes(cupy):
    owners = cupy, cupy.ndarray, cupy.cuda.stream._BaseStream, cupy.cuda.runtime, cupy.fft._fft
    return [{**vars(owner)} for owner in (*owners, cupy._core._kernel)]


def at_line(count, action):
    """A trace function that acts as the `count`th line of rocmini's fusion begins."""
    left = [count]

    def trace(frame, event, argument):
        name = frame.f_code.co_filename
        if not name.startswith(PACKAGE) or not any(
            part in name for part in ("fus", "replacing", "cache")
        ):
            return None
        left[0] -= event == "line"
        if event == "line" and left[0] == 0:
            action()
        return trace

    return trace, left


def at_every_line(job, action):
    for count in range(1, 10**5):
        trace, left = at_line(count, action)
        sys.settrace(trace)
        try:
            job()
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
        yield
        if left[0] > 0:
            return


def interrupt():
    raise KeyboardInterrupt


def release_locks():
    """Only a trace function can come between `with` and its end."""
    from rocmini.switch.fusing.tape import TAPE

    for lock in TAPE.lock, rocmini.runtime.replacing._innermost, SHARED._lock:
        while lock._is_owned():
            lock.release()


@pytest.mark.parametrize("mode", [mock.MagicMock, uncompiled], ids=["compiled", "postponed"])
def test_an_interrupt_at_any_line(cupy, mode):
    from rocmini.switch.fusing.tape import TAPE

    state = types.SimpleNamespace()

    @rocmini.fuse
    def work():
        state.doubled = state.x * 2
        state.x += 1
        state.is_done = True

    def job():
        vars(state).update(x=cupy.asarray(X), doubled=None, is_done=False)
        work()

    with mode():
        job()
        before = attributes(cupy)
        for _ in at_every_line(job, interrupt):
            assert TAPE.run is None and current.tape is None and not TAPE.is_quiet
            assert attributes(cupy) == before
            added = on_host(state.x) - X
            assert added.tolist() in ([1] * 4, [int(state.is_done)] * 4)
            assert state.doubled is None or on_host(state.doubled).tolist() == (2 * X).tolist()
            release_locks()
        assert "kernel" in work.explain() or mode is uncompiled


@pytest.mark.slow
@pytest.mark.parametrize("is_interrupt", [True, False], ids=["interrupt", "handler"])
def test_catching_up_is_disturbed_at_any_line(cupy, monkeypatch, is_interrupt):
    monkeypatch.setattr("rocmini.switch.fusing.buffers.SLACK", 0)
    monkeypatch.setattr("rocmini.switch.fusing.tape.NEGLIGIBLE", 0)
    state = types.SimpleNamespace()

    def work():
        state.x += 1
        state.is_added = True
        state.y = abs(state.x * 1j) ** 2

    def disturb():
        interrupt() if is_interrupt else signal.raise_signal(signal.SIGUSR1)

    def reset():
        vars(state).update(x=cupy.asarray(X), y=None, is_added=False)

    old = signal.signal(signal.SIGUSR1, lambda *_: state.x.get())
    try:
        with awake(), uncompiled():
            reset(), work(), state.y.get(), reset()
            for _ in at_every_line(work, disturb):
                added = on_host(state.x) - X
                assert added.tolist() in ([1] * 4, [int(state.is_added)] * 4)
                assert state.y is None or on_host(state.y).tolist() == ((X + 1) ** 2).tolist()
                release_locks()
                reset()
    finally:
        signal.signal(signal.SIGUSR1, old)


def test_a_signal_handler_that_reads_an_array_at_any_line(cupy):
    state, seen = types.SimpleNamespace(), []

    @rocmini.fuse
    def work():
        state.x = state.x * 2
        state.x += 1

    def job():
        state.x = cupy.asarray(X)
        work()

    old = signal.signal(signal.SIGUSR1, lambda *_: seen.append(on_host(state.x + 0).tolist()))
    try:
        job()
        for _ in at_every_line(job, lambda: signal.raise_signal(signal.SIGUSR1)):
            assert_alike(state.x, 2 * X + 1)
    finally:
        signal.signal(signal.SIGUSR1, old)
    assert {tuple(values) for values in seen} == {tuple(X), tuple(2 * X), tuple(2 * X + 1)}


@pytest.mark.real_gpu
@pytest.mark.pool
def test_capture_in_a_graph(cupy):
    if cupy.cuda.runtime.is_hip:
        pytest.skip("graphs have been tried on NVIDIA only")

    @rocmini.fuse
    def step(u):
        decay = cupy.exp(-0.0 * k * k) * cupy.cumsum(k * 0 + 1, 0)[:1]
        u[...] = cupy.fft.ifft2(cupy.fft.fft2(u) * 2 * decay) + u.mean()

    u, stream = cupy.ones((300, 256), "F"), cupy.cuda.Stream(non_blocking=True)
    k = cupy.ones((300, 256), "f")
    cupy.cuda.Device().synchronize()
    with stream:
        step(u)
        stream.begin_capture()
        step(u)
        graph = stream.end_capture()
        later = [cupy.full(k.shape, 7, dtype) for dtype in "ffffffFFFF"]
        graph.launch(stream), graph.launch(stream)
        assert_alike(u, np.full(u.shape, 27, "F"))
        assert all((array == 7).all() for array in later)
    rocmini.release_captures()


def test_the_patches_of_others_stay_theirs(cupy):
    x, zeros = cupy.asarray(X), cupy.zeros
    with mock.patch("cupy.zeros", return_value="mocked"):
        rocmini.fuse(abs)(x)
        assert cupy.zeros(1) == "mocked"
    assert rocmini.fuse(lambda: cupy.zeros(1).tolist())() == [0] and cupy.zeros is zeros
    rocmini.fuse((patch := mock.patch("cupy.vdot", return_value="mocked")).start)()
    assert cupy.vdot(x, x) == "mocked"
    patch.stop()
    cupy.vdot = cupy.linalg._product.vdot


def test_without_the_barrier_it_warns_and_runs_unfused(cupy):
    script = """if True:
        import gc, cupy, rocmini
        x = cupy.ones(3)
        gc.freeze()  # which hides CuPy's state
        print(rocmini.fuse(abs).explain(x), rocmini.fuse(abs)(-x))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.startswith("no kernels") and "[1. 1. 1.]" in done.stdout
    assert done.stderr.count("runs unfused") == 1
