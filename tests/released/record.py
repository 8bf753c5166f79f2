"""Records what a release offers and stores. Run it with that release importable:

    python record.py host.zip; on a GPU, python record.py gpu.zip

The archives beside this file come from commit 8d0bee4, and are never written again.
"""

import inspect
import io
import json
import pickle
import sys
import zipfile

import numpy as np

import rocmini
from rocmini import sparse
from rocmini.runtime.spec import Kernel

# Unsorted, with a repeated entry and a stored zero.
DATA, INDICES, INDPTR = [2 + 1j, 1, 4, 0, 3, 5], [2, 0, 2, 1, 3, 0], [0, 3, 3, 6]
DENSE = np.array([[1, 0, 6 + 1j, 0], [0, 0, 0, 0], [5, 0, 0, 3]])
CLASSES = [f"{f}_{kind}" for f in ("csr", "csc", "coo", "ell") for kind in ("array", "matrix")]
MODULES = ["rocmini", "rocmini.fft", "rocmini.sparse", "rocmini.sparse.linalg", "rocmini.dask"]


def matrices():
    source = sparse.csr_array((DATA, INDICES, INDPTR), (3, 4))
    for name in CLASSES:
        A = getattr(sparse, name)(source, copy=True)
        A @ np.ones(4)  # so that it has built its tables
        yield f"matrix/{name}", A
        yield f"transposed/{name}", A.T
        yield f"snapshot/{name}", A.optimize()
    labelled = source.copy()
    labelled.version = "the user's own"
    yield "other/labelled", labelled
    yield "other/with its view", (source, source.T)
    yield "other/vector", source[2]
    yield "other/empty", sparse.csr_matrix((0, 5), dtype=bool)
    yield "other/bound method", source.matvec


def others():
    import rocmini.dask

    source = sparse.csr_array((DATA, INDICES, INDPTR), (3, 4))
    yield "other/plan", rocmini.fft.Plan((3, 8), "float32", axes=1)
    yield "other/cache_info", rocmini.fft.cache_info()
    yield "other/kernel", Kernel.of("k", None, threads=64, generated="KERNEL() {}", N=3)
    yield "other/row blocks", rocmini.dask.from_sparse(source, 2)
    yield "other/linear operator", sparse.linalg.aslinearoperator(source)
    yield "other/snapshot class", type(source.optimize())
    for name, member in public_names():
        if not inspect.ismodule(member):
            yield f"name/{name}", member
    for name, member in methods():
        if name.startswith("csr_matrix") and inspect.isfunction(member):
            yield f"method/{name}", member
    try:
        source.tolil()
    except NotImplementedError as error:
        yield "other/error", type(error)


def public_names():
    for module in map(sys.modules.get, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}", getattr(module, name)


def methods():
    A = sparse.eye_array(2)
    kinds = [getattr(sparse, name) for name in CLASSES]
    for kind in [*kinds, type(A.optimize()), rocmini.fft.Plan, rocmini.dask.RowBlocks]:
        for name in dir(kind):
            if not name.startswith("_"):
                yield f"{kind.__name__}.{name}", getattr(kind, name)


def parameters(member):
    """(name, kind, default) of each; None for what is not rocmini's own function or class."""
    if not callable(member) or not member.__module__.startswith("rocmini"):
        return None
    return [
        [p.name, p.kind.name, "object" if type(p.default) is object else repr(p.default)]
        for p in inspect.signature(member).parameters.values()
    ]


def main(path):
    on_gpu = sparse.eye_array(1).device == "gpu"
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, value in [*matrices(), *(() if on_gpu else others())]:
            try:
                archive.writestr(f"{name}.pickle", pickle.dumps(value))
            except (pickle.PicklingError, AttributeError) as error:
                print(f"{name} does not pickle: {error}")
            if name.startswith("matrix/"):
                sparse.save_npz(file := io.BytesIO(), value)
                archive.writestr(f"{name}.npz", file.getvalue())
        if not on_gpu:
            members = {name: parameters(member) for name, member in [*public_names(), *methods()]}
            archive.writestr("signatures.json", json.dumps(members))


if __name__ == "__main__":
    main(sys.argv[1])
