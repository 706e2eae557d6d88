"""Timing tools shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

THYROKIT = [sys.executable, "-m", "thyrokit"]


@dataclass
class Timing:
    """One line of the table: our seconds for a job, and a peer's for the same job."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def side_by_side(*functions, repeats=3):
    """The median seconds of each function, run in turn so that all meet the same machine."""
    seconds = [[] for _ in functions]
    for _ in range(repeats):
        for times, function in zip(seconds, functions, strict=True):
            start = time.perf_counter()
            function()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in seconds]


# A child's peak memory counts what its parent held when it started, so a small parent starts it.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def run_command(*command):
    """Run a command with its output discarded. Status 1, some bad records, is a finished run."""
    done = subprocess.run(list(map(os.fspath, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    _check(done)


def peak_mib(*command):
    """The most memory that a command held, in MiB."""
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *map(os.fspath, command)], capture_output=True)
    _check(done)
    return int(done.stdout) / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def _check(done):
    if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
        raise RuntimeError(done.stderr.decode(errors="replace"))
