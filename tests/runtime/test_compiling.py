"""The workers and the disk cache. Without a GPU, a small library stands in for the compiler."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import rocmini
from rocmini.runtime.compiling.compiler import cuda_dialect
from rocmini.runtime.compiling.workers import worker_count
from rocmini.runtime.emulator.host_compiler import compiler_command

# Its binary is the kernel's name. It logs each compilation, and obeys some names.
LIBRARY = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
extern "C" {
int hiprtcCreateProgram(char** name, const char* source, ...) {
  return sscanf(strstr(source, "#define KERNEL_NAME"), "%*s %*s %ms", name) != 1;
}
int hiprtcCompileProgram(char* name, ...) {
  const char* devices = getenv("HIP_VISIBLE_DEVICES");
  FILE* log = fopen("log", "a");
  fprintf(log, "%s %d %s\n", name, getpid(), devices ? devices : "all");
  fclose(log);
  if (devices && !strcmp(name, "crashes")) abort();
  while (devices && !strncmp(name, "waits", 5) && access("go", F_OK)) usleep(1000);
  return !strcmp(name, "invalid");
}
void hiprtcGetCodeSize(char* name, size_t* size) { *size = strlen(name); }
void hiprtcGetCode(char* name, char* to) { memcpy(to, name, strlen(name)); }
void hiprtcGetProgramLogSize(char*, size_t* size) { *size = 5; }
void hiprtcGetProgramLog(char*, char* to) { strcpy(to, "oops"); }
void hiprtcDestroyProgram(char** name) { free(*name); }
}
"""
START = """
import os, sys, time
from pathlib import Path
from rocmini.runtime.compiling.compiler import Compiler, Dialect
from rocmini.runtime.spec import Kernel

with open("starts", "a") as file:
    file.write("x")
compiler = Compiler(sys.argv[1], 1, Dialect("Code", ()))

def begin(*names):
    "Returns when workers have begun them all."
    for name in names:
        compiler.begin(Kernel(name, None, 1))
    while not {*names} <= {*(Path("log").read_text() if Path("log").exists() else "").split()}:
        time.sleep(0.002)

def check(*names):
    for name in names:
        assert compiler.binary(Kernel(name, None, 1)) == name.encode()
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("compiler") / "libcompiler.so"
    command = [*compiler_command(), "-shared", "-fPIC", "-x", "c++", "-", "-o", path]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    return path


class Runner:
    def __init__(self, folder, library):
        self.folder, self._library = folder, library
        for name in ("cache", "temporary"):
            (folder / name).mkdir()

    def __call__(self, script, status=0, **settings):
        """Returns the name, the process and the visible devices of each compilation."""
        (self.folder / "log").unlink(missing_ok=True)
        (self.folder / "script.py").write_text(START + textwrap.dedent(script))
        environment = {name: value for name, value in os.environ.items() if "DEVICES" not in name}
        environment |= {"CUPY_CACHE_DIR": "cache", "ROCMINI_COMPILE_WORKERS": "3"}
        environment |= {"PYTHONPATH": str(Path(rocmini.__file__).parents[1])}
        environment |= {"TMPDIR": str(self.folder / "temporary"), **settings}
        command = [sys.executable, "-X", "dev", "script.py", self._library]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        log = self.folder / "log"
        return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture
def run(tmp_path, library):
    return Runner(tmp_path, library)


def wait_for_the_end(process):
    status, deadline = Path(f"/proc/{process}/stat"), time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            if status.read_text().rpartition(")")[2].split()[0] == "Z":
                return
        except (FileNotFoundError, ProcessLookupError):
            return
        time.sleep(0.01)
    os.kill(int(process), signal.SIGKILL)
    pytest.fail("a worker has outlived its program")


def test_workers_compile_side_by_side_and_only_once(run):
    names = "waits1", "waits2", "waits3"
    log = run(f"begin(*{names}); Path('go').touch(); check(*{names})")
    assert sorted(name for name, *_ in log) == [*names]
    assert len({process for _, process, _ in log}) == 3
    assert {devices for *_, devices in log} == {"-1"}
    assert (run.folder / "starts").read_text() == "x"
    assert run(f"compiler.begin(Kernel('waits1', None, 1)); check(*{names})") == []


def test_a_kernel_that_is_needed_does_not_wait_in_line(run):
    script = "begin('waits'); compiler.begin(Kernel('next', None, 1)); check('next')"
    log = run(script, ROCMINI_COMPILE_WORKERS="1")
    assert [(name, devices) for name, _, devices in log] == [("waits", "-1"), ("next", "all")]


@pytest.mark.parametrize(
    ("ending", "status"), [("pass", 0), ("os._exit(0)", 0), ("os.kill(os.getpid(), 9)", -9)]
)
def test_a_busy_worker_ends_with_the_program(run, ending, status):
    ((_, process, _),) = run(f"begin('waits'); {ending}", status)
    wait_for_the_end(process)
    assert not [*(run.folder / "temporary").iterdir(), *(run.folder / "cache").iterdir()]


def test_a_fork_neither_waits_for_its_parents_worker_nor_keeps_it(run):
    script = """
        begin("waits")
        read, write = os.pipe()
        if os.fork() == 0:
            check("waits"), begin("other"), check("other")
            os.close(write), os.close(1), os.close(2)
            while not Path("done").exists():
                time.sleep(0.01)
            os._exit(0)
        os.close(write), os.read(read, 1)
    """
    try:
        parents, own, childs = run(script)
        assert (own[0], own[2], childs[0], childs[2]) == ("waits", "all", "other", "-1")
        wait_for_the_end(parents[1])
    finally:
        (run.folder / "done").touch()


def test_a_crash_of_a_worker_only_costs_time(run):
    log = run("begin('crashes'); check('crashes'); begin('other'); check('other')")
    assert [devices for *_, devices in log] == ["-1", "all", "-1"]


def test_an_error_is_raised_where_the_kernel_is_needed(run):
    script = """
        begin("invalid")
        try:
            check("invalid")
        except RuntimeError as error:
            sys.exit(7 * str(error).endswith("oops"))
    """
    assert len(run(script, 7)) == 2


@pytest.mark.parametrize("setting", [{"CUPY_CACHE_DIR": "/proc"}, {"CUPY_CACHE_IN_MEMORY": "1"}])
def test_workers_need_no_disk(run, setting):
    log = run("begin('first'); check('first', 'second')", **setting)
    assert [(name, devices) for name, _, devices in log] == [("first", "-1"), ("second", "all")]
    assert not [*(run.folder / "cache").iterdir()]


def test_a_damaged_file_is_compiled_again(run):
    run("check('kernel')")
    (path,) = (run.folder / "cache").iterdir()
    path.write_bytes(b"K" + path.read_bytes()[1:])
    assert [len(run("check('kernel')")) for _ in range(2)] == [1, 0]


def test_the_number_of_workers(monkeypatch):
    monkeypatch.delenv("ROCMINI_COMPILE_WORKERS", raising=False)
    assert worker_count() == min(8, len(os.sched_getaffinity(0)))
    monkeypatch.setenv("ROCMINI_COMPILE_WORKERS", "0")
    assert worker_count() == 0
    monkeypatch.setenv("ROCMINI_COMPILE_WORKERS", "-1")
    with pytest.raises(ValueError, match="ROCMINI_COMPILE_WORKERS must be a number"):
        worker_count()
    monkeypatch.setenv("ROCMINI_COMPILE_WORKERS", "4")
    monkeypatch.setattr(sys, "executable", "/opt/frozen_application")
    assert worker_count() == 0


def test_a_card_that_nvrtc_does_not_know_gets_ptx():
    known, newer = (cuda_dialect(capability, [75, 86, 90]) for capability in (86, 89))
    assert (known.product, newer.product) == ("CUBIN", "PTX")
    assert "-arch=sm_86" in known.options and "-arch=compute_86" in newer.options


PROGRAM = """
import hashlib, os, time
import cupy, numpy as np, rocmini

x = cupy.asarray(np.exp(1j * np.arange(96.0) ** 2).astype("F"))
rocmini.fft.specialize_after(3)
results = [rocmini.fft.fft(x).get() for _ in range(3)]
folder, deadline = os.environ["CUPY_CACHE_DIR"], time.monotonic() + 100
stored = lambda: sum(name.startswith("rocmini-") for name in os.listdir(folder))
while os.environ["ROCMINI_COMPILE_WORKERS"] != "0" and stored() < 4 and time.monotonic() < deadline:
    time.sleep(0.01)
before = stored()
results += [rocmini.fft.fft(x).get() for _ in range(2)]
print(before, stored(), *(hashlib.sha256(result).hexdigest() for result in results))
"""


def test_a_transform_is_ready_before_its_turn_and_has_the_same_bits(cupy, tmp_path):
    def run(workers):
        settings = {"CUPY_CACHE_DIR": str(tmp_path / workers), "ROCMINI_COMPILE_WORKERS": workers}
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM], env=os.environ | settings, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().split()

    alone, ahead, stored = run("0"), run("2"), run("0")
    assert (alone[:2], ahead[:2], stored[:2]) == (["3", "4"], ["4", "4"], ["4", "4"])
    assert alone[2:] == ahead[2:] == stored[2:] and alone[4] != alone[5]
    binaries = [{p.name: p.read_bytes() for p in (tmp_path / n).glob("rocmini-*")} for n in "02"]
    assert binaries[0] == binaries[1]
