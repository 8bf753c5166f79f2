"""Capturing calls in a graph. The first tests only pretend to, so that they need no real graphs."""

import gc
import operator
import pickle

import numpy as np
import pytest

import rocmini
from bench import meshes
from rocmini import fft, nufft, signal, sparse
from tests.sparse.matrices import stencil, with_row_lengths
from tests.support import assert_same_bits, random

FORMATS = ("csr", "csc", "coo", "ell")


class Operands:
    def __init__(self, cupy, rng, n):
        self.cupy, self.n = cupy, n
        self.z, self.h = (cupy.asarray(random(rng, (2, n), "F")) for _ in range(2))
        self.image, self.counts = (cupy.asarray(random(rng, (48, 40), t)) for t in ("f", "int16"))
        self.plan = fft.Plan(self.z.shape, "complex64", -1)
        matrix = with_row_lengths(rng, [*rng.integers(0, 9, 299), 4000], columns=300)
        self.A, self.x = sparse.csr_array(matrix), cupy.asarray(random(rng, 300, "d"))
        self.X = cupy.asarray(random(rng, (5, 300), "f")).T
        grid = sparse.csr_array(stencil(rng, 10, 30))
        self.each = {"csr": grid, "csc": grid.tocsc(), "coo": grid.tocoo().T, "ell": grid.toell()}
        self.fast, self.fast_grid = self.A.optimize(), grid.optimize()
        self.indices = cupy.arange(0, 300, 3)

    def inputs(self):
        return self.z, self.image, self.counts, self.x, self.X

    def rotated(self):
        x, y = self.x[:100].copy(), self.x.copy()
        self.kept = x, y  # temporaries of the caller's own are the caller's to keep
        sparse.roti(x, self.indices, y, 0.6, 0.8, check=False)
        return y


CAPTURABLE = {
    "fft": lambda o: fft.fft(o.z),
    "in place": lambda o: fft.fft(fft.ifft(o.z), overwrite_x=True),
    "Bluestein": lambda o: fft.fft(o.image, 101),
    "integers": lambda o: fft.irfft2(fft.rfft2(o.counts)),
    "dct": lambda o: fft.dctn(o.image),
    "plan": lambda o: o.plan.inverse(o.plan.forward(o.z)),
    "factors": lambda o: fft.fft(o.z, pre=2, post=o.h, centered=True),
    "filter": lambda o: fft.spectral_filter(o.z, o.h, -1),
    "fftconvolve": lambda o: fft.fftconvolve(o.image, o.image[:5, :5], "same"),
    "fht": lambda o: fft.fht(o.image, 0.1, 0.5, bias=0.2),
    "fftshift": lambda o: fft.fftshift(o.image),
    "transpose": lambda o: rocmini.transpose(o.image),
    "transpose_twiddle": lambda o: rocmini.transpose_twiddle(o.z),
    "A @ x": lambda o: o.A @ (o.A @ o.x),
    "A @ X": lambda o: o.A @ o.X,
    "x @ A": lambda o: o.x @ o.A,
    "scaled": lambda o: (-o.A * 2 / 3).conj() @ o.x,
    "spmv": lambda o: sparse.spmv(o.A, o.x, o.A @ o.x, alpha=2, beta=o.x[0]),
    "optimized": lambda o: o.fast_grid @ o.fast.rmatvec(o.fast @ o.x),
    **{f: lambda o, f=f: o.each[f].T @ (o.each[f] @ o.x) for f in FORMATS},
    "roti": Operands.rotated,
    "doti": lambda o: sparse.doti(o.x[:100], o.indices, o.x, check=False),
}
WAITING = {
    "sparse product": lambda o: o.A @ o.A,
    "sparse sum": lambda o: o.A + o.A,
    "sum": lambda o: o.A.sum(axis=0),
    "rows": lambda o: o.A[3:9],
    "tocsc": lambda o: o.A.tocsc(),
    "get": lambda o: o.A.get(),
    "optimize": lambda o: o.A.optimize(),
    "snapshot's tocsr": lambda o: o.fast.tocsr(),
    "constructor": lambda o: sparse.csr_array(o.image),
    "empty": lambda o: sparse.csr_array((3, 3)),
    "eye": lambda o: sparse.eye(3),
    "diags": lambda o: sparse.diags(o.x, o.indices[0]),
    "random": lambda o: sparse.random(3, 3),
    "kron": lambda o: sparse.kron(o.A, [[1]]),
    "cg": lambda o: sparse.linalg.cg(o.A, o.x, maxiter=1),
    "0-d tolerance": lambda o: sparse.linalg.cg(o.A, o.x, rtol=o.indices[0], maxiter=1),
    "pickle": lambda o: pickle.dumps(o.A),
    "norm": lambda o: sparse.linalg.norm(o.A),
    "host vector": lambda o: o.A @ np.ones(300),
    "host indices": lambda o: sparse.gthr(o.x, [1], check=False),
    "checked indices": lambda o: sparse.gthr(o.x, o.indices),
    "ell_width": lambda o: sparse.ell_width(o.indices),
    "0-d length": lambda o: fft.fft(o.image, o.indices[2]),
    "0-d spacing": lambda o: fft.fht(o.image, o.x[0], 0),
}
FIRST = {
    "kernel": lambda o: fft.fft(o.image, 7 * 11 * 13),
    "table": lambda o: fft.fht(o.image, 0.123, 0),
    **{f: lambda o, f=f: o.each[f].T @ o.X for f in FORMATS},
    "snapshot's transpose": lambda o: o.fast.T @ o.x,
}


@pytest.fixture
def released(cupy):
    yield
    rocmini.release_captures()


@pytest.fixture
def pretending(cupy, released, monkeypatch):
    """Calls a job as if a graph were capturing it. Gives the addresses that it allocated."""
    from rocmini.runtime.gpu import executor, graphs

    def run(job, allocated):
        def allocate(size):
            memory = cupy.get_default_memory_pool().malloc(size)
            allocated.append(memory.ptr)
            return memory

        with monkeypatch.context() as patch, cupy.cuda.using_allocator(allocate):
            for module in (executor, graphs):
                patch.setattr(module, "is_capturing", lambda device=-1: True)
            return job()

    return run


def held_addresses(cupy):
    from rocmini.runtime.gpu import graphs

    things = [thing for held in graphs._held.values() for thing in held.values()]
    pointers = [t.data if isinstance(t, cupy.ndarray) else t for t in things]
    return {0, *(p.ptr for p in pointers if isinstance(p, cupy.cuda.MemoryPointer))}


def test_every_allocation_is_held(cupy, rng, pretending):
    operands = Operands(cupy, rng, 2**15)
    for name, job in CAPTURABLE.items():
        expected, allocated = job(operands).get(), []
        assert_same_bits(pretending(lambda job=job: job(operands), allocated).get(), expected)
        assert allocated and set(allocated) <= held_addresses(cupy), name


@pytest.mark.slow
def test_signals_plans_and_cycles_are_held(cupy, rng, pretending):
    x, points = cupy.asarray(random(rng, (2, 500), "f")), cupy.asarray(random(rng, (99, 1), "d"))
    Z, plans = signal.stft(x, nperseg=64)[2], [nufft.Plan(points, (20,), eps=1e-3)]
    plans += [nufft.Plan(cupy.tile(points, 3), (6, 6, 20), eps=1e-5)]
    modes = cupy.asarray(random(rng, (6, 6, 20), "F"))
    M = sparse.linalg.amg(sparse.csr_array(meshes.diffusion((25, 20)).astype("f")))
    for name, job in {
        "stft": lambda: signal.stft(x, nperseg=64)[2],
        "istft": lambda: signal.istft(Z)[1],
        "coherence": lambda: signal.coherence(x, x[::-1], nperseg=64)[1],
        "hilbert": lambda: signal.hilbert(x),
        "resample": lambda: signal.resample(x, 30, axis=1),
        "czt": lambda: signal.czt(x, 30),
        "convolve": lambda: signal.convolve(x, x[:, :3]),
        "sosfiltfilt": lambda: signal.sosfiltfilt([[1, 2, 1, 1, -0.4, 0.2]], x),
        "resample_poly": lambda: signal.resample_poly(x, 3, 2, 1),
        "stored weights": lambda: plans[0].adjoint(plans[0].forward(modes)),
        "tiles": lambda: plans[1].adjoint(plans[1].forward(modes)),
        "normal": lambda: plans[0].normal(modes),
        "cycle": lambda: M @ x[0],
    }.items():
        expected, allocated = job().get(), []
        assert_same_bits(pretending(job, allocated).get(), expected)
        assert allocated and set(allocated) <= held_addresses(cupy), name


def test_arguments_that_only_cupy_reads_are_held(cupy, pretending):
    A, x = sparse.csr_array(np.eye(4)), cupy.ones(4)
    for dtype, job in [
        ("i2", fft.fft),
        ("d", fft.fftshift),
        ("d", lambda v: fft.fht(x, 0.1, 0, out=v)),
        ("d", lambda v: fft.fht(v, 0.1, 0, bias=0.1)),
        ("d", lambda v: fft.fftn(x, axes=(), out=v)),
        ("d", lambda v: fft.fftfreq(4, v[0])),
        ("e", lambda v: fft.fft(x, pre=v)),
        ("d", lambda v: fft.fftconvolve(v, x[:1])),
        ("f", lambda v: A @ v),
        ("f", lambda v: sparse.spmv(A, x, v)),
        ("f", lambda v: sparse.spmv(A, x, alpha=v[0])),
        ("d", lambda v: A * v[0]),
    ]:
        job(argument := cupy.ones(4, dtype))
        pretending(lambda job=job, argument=argument: job(argument), [])
        assert argument.data.ptr in held_addresses(cupy)
    for job in (operator.imul, operator.itruediv, operator.mul):
        job(B := A.copy(), 2)
        pretending(lambda job=job, B=B: job(B, 2), [])
        assert B.data.data.ptr in held_addresses(cupy)


def test_a_refused_call_leaves_no_launch_on_freed_memory(cupy, rng, pretending):
    operands = Operands(cupy, rng, 64)
    fft.fht(operands.image, 0.1, 0)
    for name, job in [*FIRST.items(), *WAITING.items()]:
        allocated = []
        with pytest.raises(RuntimeError, match="cannot be captured in a graph"):
            pretending(lambda job=job: job(operands), allocated)
        assert set(allocated) <= held_addresses(cupy), name
    for job in [*FIRST.values(), *WAITING.values()]:
        job(operands)


def test_a_captured_matrix_keeps_its_indices_to_itself(cupy, pretending):
    A, x = sparse.csr_array(np.eye(4)), cupy.ones(4)
    A @ x
    pretending(lambda: A @ x, [])
    with pytest.raises(RuntimeError, match="would miss an edit"):
        A.T.indices.fill(0)
    assert A.copy().indices.tolist() == [0, 1, 2, 3]
    rocmini.release_captures()
    assert A.indices.tolist() == [0, 1, 2, 3]


@pytest.mark.real_gpu
@pytest.mark.parametrize("format", ["csr", "csc", "coo", "ell"])
def test_a_replay_reads_shared_indices(cupy, released, format):
    if cupy.cuda.runtime.is_hip:
        pytest.skip("captures are tested on NVIDIA only")
    A, x = getattr(sparse, f"{format}_array")(np.eye(3)), cupy.arange(3.0)
    indices = A.col if format == "coo" else A.indices
    with cupy.cuda.Stream() as stream:
        A @ x, -A
        stream.begin_capture()
        results = A @ x, -A @ x
        graph = stream.end_capture()
        indices[...] = 2 - indices
        graph.launch()
        assert [y.tolist() for y in results] == [[2, 1, 0], [-2, -1, 0]]


@pytest.mark.pool
def test_releasing_returns_the_memory(cupy, pretending):
    pool, x = cupy.get_default_memory_pool(), cupy.ones(2**15, "complex64")
    fft.fft(x)
    gc.collect()
    before = pool.used_bytes()
    pretending(lambda: fft.fft(x), [])
    rocmini.release_captures(cupy.cuda.Stream())
    assert pool.used_bytes() == before + x.nbytes
    rocmini.release_captures(cupy.cuda.get_current_stream())
    assert pool.used_bytes() == before
    with pytest.raises(TypeError, match="stream must be"):
        rocmini.release_captures(3)


@pytest.fixture
def stream(cupy, released):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        try:
            stream.begin_capture()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            pytest.skip(f"this runtime has no graphs: {error}")
        stream.end_capture()
        yield stream


def captured(stream, job):
    stream.begin_capture()
    try:
        result = job()
    finally:
        graph = stream.end_capture()
    return graph, result


def crowd(cupy):
    """Takes whatever the pool has free, and the memory of dropped tables."""
    fft.cache_clear()
    gc.collect()
    sizes = [size for size in (2**23, 2**19, 2**14, 2**12, 2**9) for _ in range(64)]
    tables = [cupy.cuda.Memory(size) for size in sizes[128:]]
    for table in tables:
        cupy.cuda.MemoryPointer(table, 0).memset(255, table.size)
    return [cupy.zeros(size, "u1") for size in sizes], tables


@pytest.mark.real_gpu
@pytest.mark.parametrize("name", CAPTURABLE)
def test_replay(cupy, rng, stream, name):
    operands, job = Operands(cupy, rng, 2**20), CAPTURABLE[name]
    job(operands)
    with rocmini.profile() as seen:
        graph, result = captured(stream, lambda: job(operands))
    assert seen.launches == []
    kept, (bystanders, _) = vars(operands).copy(), crowd(cupy)
    for array in operands.inputs():
        array *= 2
    graph.launch(stream)
    assert not any(bystander.any() for bystander in bystanders)
    assert_same_bits(result.get(), job(operands).get())
    assert kept


@pytest.mark.real_gpu
def test_replay_after_its_plan_matrix_tables_and_kernels_are_dropped(cupy, rng, stream):
    operands = Operands(cupy, rng, 44100)
    jobs = [CAPTURABLE[name] for name in ("fft", "plan", "A @ x", "x @ A", "optimized", "coo")]
    expected = [job(operands).get() for job in jobs]
    graph, results = captured(stream, lambda: [job(operands) for job in jobs])
    inputs = operands.z, operands.x, operands.each["coo"].data
    vars(operands).clear()
    for rows in range(1, 1100):
        fft.fft(cupy.ones((rows, 8), "complex64"))
    bystanders = crowd(cupy)
    graph.launch(stream)
    for result, wanted in zip(results, expected):
        assert_same_bits(result.get(), wanted)
    assert inputs and bystanders


@pytest.mark.real_gpu
def test_refusals_leave_the_capture_usable(cupy, rng, stream):
    operands = Operands(cupy, rng, 64)
    expected = fft.fft(operands.z).get()
    fft.fht(operands.image, 0.1, 0)
    fft.cache_clear()
    fft.fft(operands.z)

    def job():
        for refused in [*FIRST.values(), *WAITING.values()]:
            with pytest.raises(RuntimeError, match="cannot be captured in a graph"):
                refused(operands)
        with pytest.raises(RuntimeError, match="until the capture has ended"):
            rocmini.release_captures()
        return fft.fft(operands.z)

    graph, result = captured(stream, job)
    bystanders, _ = crowd(cupy)
    graph.launch(stream)
    assert_same_bits(result.get(), expected)
    assert not any(bystander.any() for bystander in bystanders)


@pytest.mark.real_gpu
def test_the_cache_may_drop_things_during_a_capture(cupy, stream):
    x = cupy.ones((2, 360), "complex64")
    fft.fft(x), fft.fft(x, 350)

    def job():
        result = fft.fft(x[:1])  # a new batch size needs no new kernel or table
        fft.cache_clear()
        return result

    graph, result = captured(stream, job)
    graph.launch(stream)
    assert abs(result[0, 0] - 360) < 1e-3
