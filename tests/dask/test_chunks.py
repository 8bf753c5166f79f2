"""rocmini's matrices as Dask's chunks, and CuPy's chunks on a cluster with no working Numba."""

import os
import subprocess
import sys

import numpy as np
import pytest

import rocmini
from rocmini import sparse

da = pytest.importorskip("dask.array")


@pytest.mark.parametrize("kind", ["csr_matrix", "csr_array", "csc_array", "coo_matrix"])
def test_matrices_as_chunks(where, rng, kind):
    import dask

    assert rocmini.dask
    dense = rng.integers(0, 3, (6, 4)).astype(float)
    with dask.config.set(scheduler="synchronous"):
        x = da.from_array(dense, chunks=2).map_blocks(getattr(sparse, kind), device=where.device)
        for lazy, expected in [
            (x, dense),
            (2 * x.T, 2 * dense.T),
            (x[1:5, 1:], dense[1:5, 1:]),
            (x[[5, 0, 2]], dense[[5, 0, 2]]),
            (x.rechunk((3, 4)), dense),
            (da.concatenate([x, x], axis=1), np.hstack([dense, dense])),
            (da.tensordot(x, x, (0, 0)), dense.T @ dense),
        ]:
            result = lazy.compute()
            assert sparse.issparse(result) and np.array_equal(result.get().toarray(), expected)
    assert dask.sizeof.sizeof(result) >= result.data.nbytes


def run(script, **environment):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    done = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_chunks_join_without_importing_rocminis_dask(tmp_path):
    (script := tmp_path / "script.py").write_text("""if True:
        import dask.array, numpy
        from rocmini.sparse import csr_matrix
        A = dask.array.from_array(numpy.eye(4), chunks=2).map_blocks(csr_matrix).compute()
        print(type(A).__name__, A.shape, A.diagonal().tolist())
    """)
    assert run(script) == "csr_matrix (4, 4) [1.0, 1.0, 1.0, 1.0]\n"


CLUSTER = """
import sys
import cupy, dask.array, distributed

def main():
    if {early}:
        import rocmini.dask
    options = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with distributed.LocalCluster(**options) as cluster:
        x = dask.array.ones((16, 16), chunks=4).map_blocks(cupy.asarray, meta=cupy.empty((0, 0)))
        if {early}:
            spectrum = rocmini.dask.fftn(x)
        with distributed.Client(cluster):
            if not {early}:
                import rocmini.dask
                spectrum = rocmini.dask.fftn(x)
            result = spectrum.compute()
    has_dasks_own = "distributed.protocol.cupy" in sys.modules
    print(type(result).__module__, float(abs(result).sum()), has_dasks_own)

if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize("early", [True, False], ids=["import first", "cluster first"])
def test_cupy_chunks_without_numba_or_rmm(cupy, tmp_path, early):
    pytest.importorskip("distributed")
    for name in ("numba", "rmm"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('not installed')")
    (script := tmp_path / "script.py").write_text(CLUSTER.format(early=early))
    assert (
        run(script, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path])) == "cupy 256.0 False\n"
    )


BROKEN_NUMBA = """
import types
class DeviceNDArray: ...
devicearray = types.SimpleNamespace(DeviceNDArray=DeviceNDArray)
def to_device(array):
    raise RuntimeError("no CUDA driver")
"""


@pytest.mark.parametrize("early", [True, False], ids=["import first", "cluster first"])
def test_cupy_chunks_with_a_numba_that_cannot_reach_the_gpu(cupy, tmp_path, early):
    """Every process has loaded Dask's own serializer, as it then can."""
    pytest.importorskip("distributed")
    (tmp_path / "rmm.py").write_text("raise ImportError('not installed')")
    (tmp_path / "numba").mkdir()
    (tmp_path / "numba" / "__init__.py").touch()
    (tmp_path / "numba" / "cuda.py").write_text(BROKEN_NUMBA)
    text = "import distributed.protocol.cupy" + CLUSTER.format(early=early)
    (script := tmp_path / "script.py").write_text(text)
    assert (
        run(script, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path])) == "cupy 256.0 True\n"
    )
