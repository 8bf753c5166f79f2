"""Nothing is imported before it is used, and a module's import can be awaited."""

import importlib
import importlib.util
import subprocess
import sys

import pytest

import rocmini
from rocmini.runtime.importing import when_imported


def modules_after(script):
    command = [sys.executable, "-c", f"import sys, rocmini\n{script}\nprint(*sys.modules)"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return set(done.stdout.split())


def test_the_package_and_the_command_import_no_array_library():
    found = modules_after("import rocmini.__main__; dir(rocmini)")
    assert found.isdisjoint({"numpy", "scipy", "cupy", "rocmini.fft", "rocmini.sparse"})


def test_kernels_need_no_scipy():
    script = """if True:
        import numpy as np
        with rocmini.emulate("gfx942"):
            rocmini.fft.fft(np.ones(8))
            assert "rocmini.sparse" not in sys.modules
            A = rocmini.sparse.eye_array(8)
            assert "rocmini.sparse.linalg" not in sys.modules
            rocmini.sparse.linalg.cg(A, np.ones(8)), rocmini.signal, rocmini.nufft, rocmini.fuse
    """
    assert "scipy" not in modules_after(script)


def test_tables_do_not_use_a_transform_that_the_program_has_replaced():
    script = """if True:
        import numpy as np
        np.fft.fft = None
        with rocmini.emulate("gfx942"):
            print(rocmini.fft.Plan(67, "complex64").forward(np.ones(67, "F"))[0].real.round())
    """
    assert "67.0" in modules_after(script)


def test_the_first_call_may_come_after_the_main_thread_has_ended():
    script = (
        "import atexit; atexit.register(lambda: print(rocmini.signal.stft([1.0] * 256)[0][-1]))"
    )
    assert "0.5" in modules_after(script)


@pytest.mark.parametrize("name", ["", ".fft", ".sparse", ".sparse.linalg"])
def test_lazy_names_are_listed_and_found(name):
    package = importlib.import_module(f"rocmini{name}")
    assert set(package.__all__) <= set(dir(package))
    assert all(getattr(package, member) is not None for member in package.__all__)
    assert not hasattr(package, "missing")


def test_no_public_function_is_hidden_by_its_module():
    importlib.import_module("rocmini.fft.transforms.fourier")
    assert callable(rocmini.fft.fft) and callable(rocmini.transpose) and callable(rocmini.profile)


def test_a_callback_comes_at_the_end_of_an_import(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "awaited.py").write_text("raise KeyError")
    seen = []
    when_imported("awaited", lambda module: seen.append(module.last))
    assert importlib.util.find_spec("awaited").loader.get_source("awaited") == "raise KeyError"
    with pytest.raises(KeyError):
        importlib.import_module("awaited")
    (tmp_path / "awaited.py").write_text("last = 1")
    module = importlib.import_module("awaited")
    assert seen == [1] and type(module.__loader__).__name__ == "SourceFileLoader"
    when_imported("awaited", lambda module: seen.append(2))
    del sys.modules["awaited"]
    assert seen == [1, 2]
