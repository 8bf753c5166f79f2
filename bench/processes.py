"""Runs a benchmark's script in a process of its own, with kernel caches of its own."""

import os
import subprocess
import sys
import time

SWITCH = "-m", "rocmini", "run"


def run_python(cache, *arguments, timeout=None):
    """The last line that it prints, and its seconds. The vendor's caches are in that folder too."""
    names = "CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "AMD_COMGR_CACHE_DIR"
    environment = os.environ | {name: str(cache / name) for name in names}
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
    seconds = time.perf_counter() - start
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip().rpartition("\n")[2], seconds
