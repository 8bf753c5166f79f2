"""Runs one expression in SciPy and in rocmini, on seeded awkward matrices, and compares all."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse

from rocmini import sparse

EVERY_DTYPE = ["?", "i1", "u2", "i4", "i8", "u8", "f4", "f8", "c8", "c16"]
FEW_DTYPES = ["?", "i8", "f8", "c16"]  # closed under promotion, so few kernels are compiled
FORMATS = ["csr", "csc", "coo", "ell"]
BUILDERS = ("eye", "identity", "diags", "spdiags", "random", "rand")


class Case:
    """The operands of an expression. Two cases with one seed hold the same numbers.

    Values are small integers, so every sum is exact in any order.
    """

    def __init__(self, seed, dtypes, where=None):
        self.rng, self.dtypes, self.where = np.random.default_rng(seed), dtypes, where
        self.format = FORMATS[seed % 4]
        self.kind = ["array", "matrix"][seed // 4 % 2]
        self.made = []
        self.m, self.n = self.length(), self.length()

    def __getattr__(self, name):
        """A function or class of the library under test."""
        if self.where is None:
            return getattr(scipy.sparse, name)
        function = getattr(sparse, name)
        has_no_operands = name.startswith(BUILDERS) or name.endswith(("_array", "_matrix"))
        return partial(function, device=self.where.device) if has_no_operands else function

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def length(self):
        return self.pick(0, 1, 1, 2, 3, 4, 5, 5, 6, 7, 9, 12)

    def put(self, array):
        return array if self.where is None else self.where.put(array)

    def values(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.pick(*self.dtypes))
        values = self.rng.integers(0 if dtype.kind in "bu" else -3, 4, shape)
        if dtype.kind == "c":
            values = values + 1j * self.rng.integers(-1, 2, shape)
        return np.asarray(values).astype(dtype)

    def dense(self, *shape, dtype=None):
        return self.put(np.array(self.values(shape, dtype), order=self.pick("C", "F")))

    def indices(self, length, *shape):
        """With negatives and repeats, as a list, or on the host or the device."""
        shape = shape or (self.pick(0, 1, 3, 8),)
        chosen = self.rng.integers(-length, max(length, 1), shape)
        return self.pick(np.ndarray.tolist, np.asarray, self.put)(
            chosen.astype(self.pick("i4", "i8"))
        )

    def mask(self, *shape):
        return self.pick(np.asarray, self.put)(self.rng.random(shape) < 0.5)

    def slice(self):
        bounds = None, None, -20, -2, 0, 1, 3, 20
        return slice(self.pick(*bounds), self.pick(*bounds), self.pick(None, None, 1, 2, -1, -3))

    def A(self, m=None, n=None, dtype=None, format=None, kind=None):
        """The first has the case's format and kind, and later ones any. ELL stands for CSR."""
        shape = self.m if m is None else m, self.n if n is None else n
        format = format or (self.pick(*FORMATS) if self.made else self.format)
        kind = kind or (self.pick("array", "matrix") if self.made else self.kind)
        count = int(shape[0] * shape[1] * self.pick(0, 0.2, 0.4, 0.4, 0.7, 1, 2))
        flat = self.rng.integers(0, max(1, shape[0] * shape[1]), count)
        flat = self.pick(np.unique, lambda a: self.rng.permutation(np.unique(a)), np.copy)(flat)
        index = self.pick("i4", "i4", "i8") if self.dtypes is EVERY_DTYPE else "i4"
        row, col = (a.astype(index) for a in np.divmod(flat, max(1, shape[1])))
        data = self.values(flat.size, dtype)
        step = self.pick(1, 1, 2, -1) if self.where else self.pick(1, 1, 1, 1)
        if format == "coo":
            arrays = self.put(strided(data, step)), (self.put(row), self.put(col))
        else:
            major, minor, count = (col, row, shape[1]) if format == "csc" else (row, col, shape[0])
            order = np.argsort(major, kind="stable")
            indptr = np.searchsorted(major[order], np.arange(count + 1)).astype(index)
            arrays = tuple(map(self.put, (strided(data[order], step), minor[order], indptr)))
        format = "csr" if format == "ell" and self.where is None else format
        matrix = getattr(self, f"{format}_{kind}")(arrays, shape)
        self.made.append((matrix, self.where and stored(matrix.get())))
        return matrix


def strided(vector, step):
    view = np.zeros(vector.size * abs(step), vector.dtype)[::step]
    view[:] = vector
    return view


def stored(matrix):
    """Every stored entry, in an order that does not depend on the storage."""
    matrix = matrix.tocoo()
    order = np.lexsort((matrix.data.imag, matrix.data.real, *matrix.coords[::-1]))
    return [array[order] for array in (*matrix.coords, matrix.data)]


def _outcome(expression, case):
    with warnings.catch_warnings():
        if case.where is None:
            warnings.simplefilter("ignore")
        warnings.simplefilter("ignore", scipy.sparse.SparseEfficiencyWarning)
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        try:
            return expression(case)
        except (ValueError, TypeError, IndexError, NotImplementedError, ArithmeticError) as error:
            return error


def check(expression, seed, dtypes, where, edits=False):
    """Returns whether there was a result to compare, rather than an error."""
    expected = _outcome(expression, Case(seed, dtypes))
    case = Case(seed, dtypes, where)
    result = _outcome(expression, case)
    try:
        if isinstance(result, Exception) and not isinstance(expected, Exception):
            raise result
        _compare(result, expected, where)
        for matrix, before in [] if edits else case.made:
            np.testing.assert_equal(stored(matrix.get()), before, "an operand changed")
    except Exception as error:
        error.add_note(f"seed {seed}: {[m for m, _ in case.made]}\n{result!r}\n{expected!r}")
        raise
    return not isinstance(expected, Exception)


def _compare(result, expected, where):
    if isinstance(expected, Exception):
        assert isinstance(
            result, next(k for k in type(expected).__mro__ if k.__module__ == "builtins")
        )
    elif isinstance(expected, tuple | list):
        assert len(result) == len(expected)
        for pair in zip(result, expected):
            _compare(*pair, where)
    elif scipy.sparse.issparse(expected):
        _compare_sparse(result, expected, where)
    elif isinstance(result, int | str):
        assert result == expected
    else:
        _compare_values(
            where.get(result if where.on_gpu else np.asarray(result)), np.asarray(expected)
        )


def _compare_values(result, expected):
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if result.dtype.kind in "fc":  # functions and quotients are rounded
        eps = np.finfo(result.dtype).eps
        np.testing.assert_allclose(result, expected, rtol=8 * eps, atol=8 * eps)
    else:
        np.testing.assert_array_equal(result, expected)


def _compare_sparse(result, expected, where):
    assert sparse.issparse(result) and (result.device == "gpu") == where.on_gpu
    if expected.ndim == 1:
        expected = expected.tocoo()
    elif expected.format not in FORMATS:
        expected = expected.tocsr()
    ours = result.get()
    assert (type(ours), ours.shape, result.nnz) == (type(expected), expected.shape, expected.nnz)
    *coords, data = stored(ours)
    *expected_coords, expected_data = stored(expected)
    np.testing.assert_equal(coords, expected_coords)
    _compare_values(data, expected_data)
    if ours.format != "coo":
        ours.check_format()
        assert result.has_canonical_format == ours.has_canonical_format
    elif result.has_canonical_format:
        assert (np.diff(np.ravel_multi_index(ours.coords, ours.shape)) > 0).all()
