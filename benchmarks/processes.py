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
    seconds, megabytes = [], 0
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "vesigram", "run", analysis, path, "--out", Path(folder) / "out"]
            start = time.perf_counter()
            process = subprocess.Popen([*command, "--no-report", *options], stdout=subprocess.DEVNULL)
            peak = 0
            while process.poll() is None:
                peak = max(peak, _peak_kilobytes(process.pid))
                time.sleep(0.02)
            seconds.append(time.perf_counter() - start)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        megabytes = max(megabytes, peak / 1024)
    return statistics.median(seconds), megabytes


def _peak_kilobytes(pid):
    """From Linux. getrusage would count the memory of this process, from which the child was forked."""
    lines = Path(os.sep, "proc", str(pid), "status").read_text().splitlines()
    return max((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), default=0)
