"""Today's pickles hold a version and the defining arrays, and name no private module."""

import copyreg
import pickle
import pickletools

import numpy as np
import pytest

import rocmini
from rocmini import sparse

from .record import CLASSES, DENSE


def names_in(pickled):
    return [arg for _, arg, _ in pickletools.genops(pickled) if isinstance(arg, str)]


@pytest.mark.parametrize("name", CLASSES)
def test_a_matrix_pickles_without_its_tables(where, name):
    A = getattr(sparse, name)(DENSE, device=where.device)
    fresh = pickle.dumps(A)
    A @ where.put(np.ones(4)), A.T @ where.put(np.ones(3))
    assert len(pickle.dumps(A)) == len(fresh)
    assert set(A.__getstate__()) == {"version", "shape", "data", "index_arrays", "transposed"}
    for pickled in (fresh, pickle.dumps(A.optimize())):
        assert "version" in names_in(pickled)
        assert not [n for n in names_in(pickled) if n.startswith("rocmini") and "._" in n]
        assert np.array_equal(pickle.loads(pickled).get().toarray(), DENSE)


def test_a_matrix_keeps_the_attributes_that_it_was_given():
    A = sparse.coo_array([1, 0, 2], device="cpu")
    A.version, A.labels = 7, "abc"
    copy = pickle.loads(pickle.dumps(A))
    assert (copy.version, copy.labels, copy.toarray().tolist()) == (7, "abc", [1, 0, 2])


def row_blocks():
    pytest.importorskip("dask")
    return rocmini.dask.from_sparse(DENSE, 2, device="cpu")


@pytest.mark.parametrize(
    "make",
    [lambda: sparse.eye(2, device="cpu"), lambda: rocmini.fft.Plan(8, "f"), row_blocks],
    ids=["matrix", "plan", "row blocks"],
)
def test_a_newer_version_is_refused(make):
    value = make()
    assert repr(pickle.loads(pickle.dumps(value))) == repr(value)

    class FromTheFuture:
        def __reduce__(self):
            state = {"version": value.__getstate__()["version"] + 1, "anything": None}
            return copyreg._reconstructor, (type(value), object, None), state

    with pytest.raises(pickle.UnpicklingError, match="newer rocmini, in version 2"):
        pickle.loads(pickle.dumps(FromTheFuture()))
