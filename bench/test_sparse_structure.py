"""Operations that make a new pattern, or reduce one, at 10**6 and 10**7 entries."""

import functools
import math

import numpy as np
import pytest

from rocmini import sparse

from .harness import ON_GPU, distinct, on_host, peak_bytes, peer_module, peer_sparse, random, xp

SIZES = {"1e6": 10**6, "1e7": 10**7} if ON_GPU else {"small": 10**4}
every_size = pytest.mark.parametrize("size", SIZES)
PATTERNS = ["5-point", "27-point", "random", "skewed"]
every_pattern = pytest.mark.parametrize("pattern", PATTERNS)
pytestmark = pytest.mark.no_cub


def stencil(entries, rank):
    moves = np.indices((3,) * rank).reshape(rank, -1).T - 1
    moves = moves[abs(moves).sum(axis=1) <= 1] if rank == 2 else moves
    side = round((entries / len(moves)) ** (1 / rank))
    cells = xp.arange(side**rank)[:, None]
    col, inside = 0, True
    for axis, move in enumerate(xp.asarray(moves).T):
        coordinate = cells // side ** (rank - 1 - axis) % side + move
        col, inside = col * side + coordinate, inside & (coordinate >= 0) & (coordinate < side)
    return xp.broadcast_to(cells, col.shape)[inside], col[inside], side**rank


@functools.lru_cache(4)
def triplets(pattern, entries, seed=0):
    """Sorted and unique. Skewed rows have lengths that fall off as 1/rank."""
    if pattern.endswith("point"):
        row, col, n = stencil(entries, 2 if pattern == "5-point" else 3)
        col = (col + seed) % n
    elif pattern == "banded":
        n = entries // 49
        row = xp.arange(49 * n) // 49
        col = (row + xp.arange(49 * n) % 49 + seed) % n
    else:
        rng, n = xp.random.default_rng(seed), entries // 8
        row, col = rng.random(entries), (rng.random(entries) * n).astype("int64")
        row = (row * n if pattern == "random" else n**row - 1).astype("int64") * 7919 % n
    keys = distinct(row * n + col)
    return random(keys.shape, "float64"), (keys // n).astype("int32"), (keys % n).astype("int32"), n


def peer_copy(A):
    """From a copy, so that A still holds its indices alone."""
    A = A.copy()
    return peer_sparse.csr_matrix((A.data, A.indices, A.indptr), A.shape)


def pair(pattern, entries, seed=0):
    """The same matrix in rocmini and in the peer."""
    data, row, col, n = triplets(pattern, entries, seed)
    ours = sparse.csr_matrix((data, (row, col)), (n, n))
    return ours, peer_copy(ours)


def fingerprint(result):
    if not hasattr(result, "nnz"):
        return xp.asarray(result).ravel()
    return result @ random(result.shape[1:], "float64")


@pytest.fixture
def race(compare, benchmark):
    """`race(family, case, job, *pairs)` runs `job` on the library and its side of each pair."""

    def run(family, case, job, *pairs, tolerance=1e-13):
        ours, theirs = (
            functools.partial(job, *side) for side in zip((sparse, peer_sparse), *pairs)
        )
        family = f"structure: {family}"
        compare(family, case, ours, theirs, tolerance=tolerance, calls=3, view=fingerprint)
        if ON_GPU and (who := benchmark.extra_info["who"]) in ("rocmini", "peer"):
            benchmark.extra_info[f"{who}_bytes"] = peak_bytes(theirs if who == "peer" else ours)

    return run


@every_pattern
@every_size
def test_assembly(race, pattern, size):
    """Shuffled, and each entry is given twice on average."""
    data, row, col, n = triplets(pattern, SIZES[size] // 2)
    chosen = (xp.random.default_rng(2).random(2 * data.size) * data.size).astype("int64")
    given = data[chosen], (row[chosen], col[chosen])
    race("assembly", f"{pattern}, {size}", lambda library: library.csr_matrix(given, (n, n)))


@every_pattern
@every_size
def test_tocsc(race, pattern, size):
    race("tocsc", f"{pattern}, {size}", lambda _, A: A.tocsc(), pair(pattern, SIZES[size]))


def linalg(library):
    return library.linalg if library is sparse else peer_module("sparse.linalg")


WHOLE = {
    "count_nonzero()": lambda library, A, b: A.count_nonzero(),
    "sum()": lambda library, A, b: A.sum(),
    "mean()": lambda library, A, b: A.mean(),
    "max()": lambda library, A, b: A.max(),
    "norm(A)": lambda library, A, b: linalg(library).norm(A),
    "norm(A, inf)": lambda library, A, b: linalg(library).norm(A, np.inf),
    "5 steps of cg": lambda library, A, b: linalg(library).cg(A, b, maxiter=5)[0],
}


@pytest.mark.parametrize("call", WHOLE)
def test_whole_matrix(race, call):
    """Each needs a sum or an extreme over a whole array."""
    data, row, col, n = triplets("5-point", 2 * max(SIZES.values()))
    given = xp.where(row == col, 5.0, -1.0), (row, col)
    ours = sparse.csr_matrix(given, (n, n))
    theirs = peer_copy(ours)
    race("whole matrix", f"{call}, {n} rows", WHOLE[call], (ours, theirs), (data[:n],) * 2)


@every_pattern
@every_size
def test_sum_of_two(race, pattern, size):
    operands = pair(pattern, SIZES[size]), pair(pattern, SIZES[size], seed=1)
    race("A + B", f"{pattern}, {size}", lambda _, A, B: A + B, *operands)


@pytest.mark.parametrize("pattern", [*PATTERNS, "banded"])
@every_size
def test_product_of_two(race, pattern, size):
    """A banded row has more products than a tile holds, and few results."""
    operands = pair(pattern, SIZES[size]), pair(pattern, SIZES[size], seed=1)
    race("A @ B", f"{pattern}, {size}", lambda _, A, B: A @ B, *operands)


@pytest.mark.parametrize("pattern", ["5-point", "27-point"])
@every_size
def test_sum_of_equal_patterns(race, pattern, size):
    operands = pair(pattern, SIZES[size]), pair(pattern, SIZES[size])
    race("A + B", f"{pattern} twice, {size}", lambda _, A, B: A + B, *operands)


@pytest.mark.parametrize("pattern", ["5-point", "27-point", "random"])
@every_size
def test_with_the_transpose(race, pattern, size):
    race("A + A.T", f"{pattern}, {size}", lambda _, A: A + A.T, pair(pattern, SIZES[size]))


@pytest.mark.parametrize("format", ["coo", "csr"])
@pytest.mark.parametrize("pattern", ["5-point", "random"])
@every_size
def test_kron(race, pattern, format, size):
    factor = pair(pattern, math.isqrt(SIZES[size]))
    case = f"{pattern}, to {format}, {size}"
    race("kron", case, lambda library, A: library.kron(A, A, format=format), factor)


@every_pattern
@every_size
def test_row_selection(race, pattern, size):
    operand = pair(pattern, SIZES[size])
    rows = operand[0].shape[0]
    chosen = xp.asarray(on_host(xp.random.default_rng(3).random(rows)).argsort()[: rows // 2])
    race("A[rows]", f"{pattern}, {size}", lambda _, A: A[chosen], operand)


@pytest.mark.parametrize("pattern", ["5-point", "random"])
@every_size
def test_first_column_sum(race, pattern, size):
    """A matrix that is new each time has no table of its columns yet."""
    data, row, col, n = triplets(pattern, SIZES[size])
    arrays = data, col, xp.searchsorted(row, xp.arange(n + 1, dtype="int32")).astype("int32")
    race(
        "constructor, then sum(axis=0)",
        f"{pattern}, {size}",
        lambda library: library.csr_matrix(arrays, (n, n)).sum(axis=0),
    )


@pytest.mark.parametrize("axis", [0, 1])
@every_pattern
@every_size
def test_axis_sum(race, pattern, axis, size):
    operand = pair(pattern, SIZES[size])
    race(f"sum(axis={axis})", f"{pattern}, {size}", lambda _, A: A.sum(axis=axis), operand)


@functools.lru_cache(1)
def counts():
    """Cells by genes in float32, as single-cell analysis has them, with 5% stored."""
    rows, columns = (100_000, 20_000) if ON_GPU else (100, 2000)
    entries, rng = rows * columns // 20, xp.random.default_rng(0)
    steps = xp.arange(entries, dtype="int32") % (columns // 20) * 20
    indices = steps + (rng.random(entries, dtype="float32") * 19.9).astype("int32")
    indptr = xp.arange(rows + 1, dtype="int32") * (columns // 20)
    arrays = (rng.random(entries, dtype="float32") * 4 + 1).round(), indices, indptr
    return tuple(
        side.csr_matrix(arrays, (rows, columns), copy=True) for side in (sparse, peer_sparse)
    )


EVERYDAY = {
    "X[:, mask]": lambda library, X, mask, column: X[:, mask],
    "vstack": lambda library, X, mask, column: library.vstack([X, X]),
    "multiply(column)": lambda library, X, mask, column: X.multiply(column),
    "tocsc": lambda library, X, mask, column: X.tocsc(),
    "first sum(axis=0)": lambda library, X, mask, column: library.csr_matrix(
        (X.data, X.indices, X.indptr), X.shape
    ).sum(axis=0),
}


@pytest.mark.parametrize("call", [*EVERYDAY, "V.T @ V"])
def test_everyday(race, call):
    rows, columns = (X := counts())[0].shape
    mask, column = xp.random.default_rng(1).random(columns) < 0.1, random((rows, 1), "float32")
    if call in EVERYDAY:
        race("everyday", call, EVERYDAY[call], X, (mask,) * 2, (column.round(),) * 2)
    else:
        race("everyday", call, lambda _, V: V.T @ V, [side[:, mask] for side in X])


@pytest.mark.parametrize("call", ["diags(v)", "cg(I - dt * A, b)"])
def test_a_time_step(race, call):
    """Each call makes a matrix, so that checks and waits are the cost."""
    v, A = random((1024,), "float64"), pair("5-point", 5 * 1024)

    def step(library, A, identity):
        return linalg(library).cg(identity - 1e-9 * A, v)[0]

    job = (lambda library, *_: library.diags(v)) if call == "diags(v)" else step
    identities = [side.identity(1024, format="csr") for side in (sparse, peer_sparse)]
    race("everyday", f"{call}, 1024 rows", job, A, identities, tolerance=1e-8)
