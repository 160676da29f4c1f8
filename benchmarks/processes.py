"""Times the command line as a whole process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed_run(analysis, path, *options, repeats=3):
    """The median seconds and the peak megabytes of `vesigram run`, without its report."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(
                timed(
                    [sys.executable, "-m", "vesigram", "run", analysis, path, "--out", folder, "--no-report", *options]
                )
            )
    return statistics.median(seconds for seconds, _ in runs), max(megabytes for _, megabytes in runs)


def timed(command):
    """Seconds and peak megabytes."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, _peak_kilobytes(process.pid))
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1024


def _peak_kilobytes(pid):
    """From Linux. getrusage would count the memory of this process, from which the child was forked."""
    lines = Path(os.sep, "proc", str(pid), "status").read_text().splitlines()
    return max((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), default=0)
