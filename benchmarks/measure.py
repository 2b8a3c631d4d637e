"""Measuring a whole process, and printing the result."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode

CABWISE = [sys.executable, "-m", "cabwise"]
# A child inherits its parent's peak memory mark, so a small process in between does the measuring.
LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as out:
    print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=out)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mib: float
    stdout: str
    stderr: str


def measure(command, check=True, **options):
    """Run a command to its end. With `check=False` it must fail instead; None takes either."""
    with tempfile.NamedTemporaryFile("r") as figures:
        launcher = [sys.executable, "-S", "-c", LAUNCHER, figures.name]
        done = subprocess.run(
            [*launcher, *map(str, command)], capture_output=True, text=True, **options
        )
        if check is not None and (done.returncode == 0) != check:
            raise RuntimeError(f"{command} ended with {done.returncode}:\n{done.stderr}")
        wall_s, cpu_s, peak_kib = map(float, figures.read().split())
    return Cost(wall_s, cpu_s, peak_kib / 1024, done.stdout, done.stderr)


def cpu_seconds(call, repeats=1):
    """The CPU time of one call in this process."""
    began = time.process_time()
    for _ in range(repeats):
        call()
    return (time.process_time() - began) / repeats


def print_table(header, rows):
    """A Markdown table, a row at a time. Floats get three significant figures."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        cells = (f"{float(f'{c:.3g}'):,g}" if isinstance(c, float) else str(c) for c in row)
        print(f"| {' | '.join(cells)} |", flush=True)
