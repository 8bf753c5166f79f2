import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import scipy.sparse.linalg

from docs.examples import (
    beam_propagation,
    drum,
    mri,
    pagerank,
    poisson,
    radial_mri,
    swift_hohenberg,
)

from .support import assert_close, relative_error

EXAMPLES = sorted((Path(__file__).parents[1] / "docs/examples").glob("*.py"))


def library(where):
    return pytest.importorskip("cupy") if where.on_gpu else np


@pytest.fixture
def by_default(where):
    """Examples use the default device, which is the GPU whenever there is one."""
    if where.name == "host" and poisson.sparse.eye_array(1).device == "gpu":
        pytest.skip("the default device is the GPU")
    return where


def test_swift_hohenberg(where):
    start, damping = swift_hohenberg.setup(library(where), 32, 0.5)
    u, wide = where.get(start).astype(float), where.get(damping)
    for _ in range(20):
        u = scipy.fft.irfft2(scipy.fft.rfft2(u + 0.5 * (0.3 * u - u**3)) * wide)
    assert_close(where.get(swift_hohenberg.solve(start, damping, 0.5, 20)), u, 50)


def test_beam_propagation(where):
    arrays = beam_propagation.setup(library(where), 64)
    field, screens, propagator = (where.get(array).astype(complex) for array in arrays)
    for step in range(6):
        field = scipy.fft.ifft2(scipy.fft.fft2(screens[step % 4] * field) * propagator)
    near, far = map(where.get, beam_propagation.propagate(*arrays, steps=6))
    assert_close(near, field, 20)
    assert_close(
        far, scipy.fft.fftshift(scipy.fft.fft2(scipy.fft.ifftshift(field), norm="ortho")), 20
    )


def test_mri(where):
    xp = library(where)
    image, coils, mask, samples = mri.setup(xp, 32)
    first, last = (mri.reconstruct(xp, samples, coils, mask, steps) for steps in (1, 20))
    errors = [relative_error(where.get(found), where.get(image)) for found in (first, last)]
    assert errors[1] < errors[0] / 3


def test_radial_mri(where, cold):
    xp = library(where)
    image, coils, plan, samples = radial_mri.setup(xp, 24, 40)
    first, last = (radial_mri.reconstruct(xp, samples, coils, plan, steps) for steps in (1, 12))
    errors = [relative_error(where.get(found), where.get(image)) for found in (first, last)]
    assert errors[1] < errors[0] / 2


def test_poisson(by_default):
    A = poisson.assemble(20)
    u, info = poisson.sparse.linalg.amg(A).solve(np.ones(400), rtol=1e-8)
    assert info == 0
    np.testing.assert_allclose(u.ravel(), scipy.sparse.linalg.spsolve(A.get(), np.ones(400)), 1e-6)
    np.testing.assert_allclose(square := u.reshape(20, 20), square.T, 1e-6)


def test_drum(by_default):
    A = drum.assemble(6)[1]
    values = drum.modes(A, 3)[0]
    np.testing.assert_allclose(values, np.linalg.eigvalsh(A.get().toarray())[:3])
    np.testing.assert_allclose(values[2], 2 * np.pi**2, 0.03)  # that of a unit square


def test_pagerank(by_default, rng):
    sources, targets = rng.integers(0, 45, 200), rng.integers(0, 50, 200)
    links = np.zeros((50, 50))
    np.add.at(links, (sources, targets), 1)
    links[links.sum(axis=1) == 0] = 1
    follow = 0.85 * (links / links.sum(axis=1, keepdims=True)).T
    expected = np.linalg.solve(np.eye(50) - follow, np.full(50, 0.15 / 50))
    np.testing.assert_allclose(
        by_default.get(pagerank.pagerank(sources, targets, 50)), expected, 1e-7
    )


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_scripts_run_as_they_stand(script, tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    if "import torch" in script.read_text("utf-8"):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or (tmp_path / f"{script.stem}.png").stat().st_size
