"""Times whole processes."""

import subprocess
import sys
import tempfile
import time

import numpy as np

VESIGRAM = [sys.executable, "-m", "vesigram"]


def timed(command, **options):
    """Seconds and peak megabytes. The memory of any children is not counted."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    while process.poll() is None:
        peak = max(peak, _peak_kilobytes(process.pid))
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1024


def in_turns(*commands, rounds=3):
    """The median seconds and megabytes of each. They take turns, so a machine that slows is fair to all."""
    return np.median([[timed(command()) for command in commands] for _ in range(rounds)], axis=0)


def _peak_kilobytes(pid):
    """From Linux. getrusage would count the memory of this process, from which the child was forked."""
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return max((int(line.split()[1]) for line in status if line.startswith("VmHWM")), default=0)


def without_report(analysis, path):
    """Makes the command line of a run, into a new folder beside `path` each time."""
    return lambda: [*VESIGRAM, "run", analysis, path, "--no-report", "--out", tempfile.mkdtemp(dir=path.parent)]
