"""`rocmini.patch_cupy()` and `python -m rocmini run`."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import rocmini
from rocmini.runtime.dispatch import has_cupy

PROGRAM = """
import multiprocessing, sys
from cupy.fft import fft
import cupy, rocmini

def launches():
    with rocmini.profile() as seen:
        fft(cupy.ones(8, "F"))
    return bool(seen.launches)

if __name__ == "__main__":
    print(sys.argv, sys.path[0], __file__, sep="\\n")
    if "--workers" in sys.argv:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            sys.exit(40 + launches() + pool.apply(launches))
    raise KeyError("the program's own")
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/program.py").write_text(PROGRAM)
    paths = [str(Path(rocmini.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize("program", ["folder/program.py", "-m folder.program"])
def test_a_program_runs_as_python_runs_it(cupy, python, program):
    arguments = *program.split(), "--profile", "-h", "--", "x"
    ours, plain = python("-m", "rocmini", "run", *arguments), python(*arguments)
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout) != (0, "")
    assert ours.stderr.splitlines()[-3:] == plain.stderr.splitlines()[-3:]
    assert "run.py" not in ours.stderr


def test_a_zip_file_runs(cupy, python, tmp_path):
    with zipfile.ZipFile(tmp_path / "program.zip", "w") as archive:
        archive.writestr("__main__.py", "import sys; sys.exit(7)")
    assert python("-m", "rocmini", "run", "program.zip").returncode == 7


def test_workers_are_switched_too(cupy, python):
    result = python("-m", "rocmini", "run", "--profile", "folder/program.py", "--workers")
    assert result.returncode == 42, result.stderr
    assert "fft" in result.stderr


SETTINGS = """
import os, sys
assert not {"cupy", "scipy"} & sys.modules.keys()
os.environ.update(CUPY_ACCELERATORS="", CUPY_CACHE_DIR=os.path.abspath("chosen"))
ours = lambda: {name.split(".")[1] for name in sys.modules if name.startswith("rocmini.")}
import cupy, numpy
assert not cupy._core.get_routine_accelerators() and "cupyx.scipy.fft" not in sys.modules
import cupyx.scipy.sparse.linalg
assert ours() <= {"commands", "runtime", "switch"}
cupy.fft.fft(cupy.asarray(numpy.ones(8, "F")))
assert "fft" in ours() and "sparse" not in ours() and "scipy.fft" not in sys.modules
assert len(os.listdir("chosen")) >= 3
"""


def test_the_program_imports_cupy_with_its_own_settings(cupy, python, tmp_path):
    (tmp_path / "settings.py").write_text(SETTINGS)
    result = python("-m", "rocmini", "run", "settings.py")
    assert result.returncode == 0, result.stderr


def test_a_part_that_is_imported_after_the_patch_has_ended_is_left_alone(cupy, python):
    script = """if True:
        import rocmini
        with rocmini.patch_cupy():
            from cupyx.scipy.fft import fft
            assert "_rocmini" in fft.__kwdefaults__
        from cupyx.scipy.sparse import diags
        assert "_rocmini" not in {**(fft.__kwdefaults__ or {}), **(diags.__kwdefaults__ or {})}
    """
    result = python("-c", script)
    assert result.returncode == 0, result.stderr


def test_a_missing_program(python):
    result = python("-m", "rocmini", "run", "nowhere.py")
    assert result.returncode == 2 and "can't open file 'nowhere.py'" in result.stderr


@pytest.mark.skipif(has_cupy(), reason="CuPy is installed")
def test_without_cupy_it_says_so(python):
    result = python("-m", "rocmini", "run", "folder/program.py")
    assert (result.returncode, result.stdout) == (1, "") and "needs a GPU" in result.stderr
    with pytest.raises(RuntimeError, match="needs a GPU"):
        rocmini.patch_cupy()


def test_each_part_has_its_own_switch(cupy):
    from cupyx.scipy import signal, sparse

    functions = {
        "fft": cupy.fft.fft,
        "sparse": sparse.csr_matrix.tocsc,
        "signal": signal.fftconvolve,
    }
    before = {name: function.__code__ for name, function in functions.items()}

    def changed():
        return [name for name in functions if functions[name].__code__ is not before[name]]

    for part in functions:
        with rocmini.patch_cupy(**{name: name == part for name in functions}):
            assert changed() == [part]
    assert changed() == []


def test_signals_reach_the_transforms(cupy, switched):
    import scipy.signal
    from cupyx.scipy import signal

    x = cupy.cos(cupy.arange(16.0))
    for call in (lambda s, x: s.resample(x, 8), lambda s, x: s.fftconvolve(x, x[:5], "same")):
        with rocmini.profile() as seen:
            assert cupy.allclose(call(signal, x), call(scipy.signal, x.get()))
        assert seen.launches
