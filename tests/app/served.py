"""A real `vesigram serve` for tests to talk to."""

import io
import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import numpy as np
import psutil
import tifffile

VESIGRAM = [sys.executable, "-P", "-m", "vesigram"]
QUICK = {"reap_s": 0.1, "lease_s": 3, "max_attempts": 2}
ANALYSIS, READER = (
    "core.vesicles.run:run",
    "core.images.readers.tiff",
)  # In the command lines of the children.
PATIENCE_S = 150  # Bounds a hang. The first job of all also compiles the kernels.


def until(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return value


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def tiff(pixels, axes, **metadata):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, imagej=True, metadata={"axes": axes} | metadata)
    return buffer.getvalue()


def movie():
    """40 frames of noise, with one spot that stays for frames 15 to 24."""
    pixels = np.random.default_rng(0).normal(100, 3, (40, 24, 30))
    pixels[15:25, 9:12, 9:12] += 60
    return tiff(pixels.astype(np.uint16), "TYX", finterval=0.5)


class Served:
    def __init__(self, data, **settings):
        self.data = data
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("VESIGRAM_")}
        self.process = subprocess.Popen(
            [*VESIGRAM, "serve", "--port", "0", "--data", data],
            stdout=subprocess.PIPE,
            text=True,
            env=inherited
            | {f"VESIGRAM_{name.upper()}": str(value) for name, value in (QUICK | settings).items()},
        )
        url = re.search(r"http://\S+", self.process.stdout.readline())[0]
        self.http = httpx.Client(base_url=url, timeout=PATIENCE_S, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE_S)

    def processes(self, word):
        """Those under this server that have `word` in their command line."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * (word in process.cmdline())
        return found

    def running(self, word):
        return until(lambda: self.processes(word))[0]

    def post(self, **fields):
        data = {name: json.dumps(value) for name, value in ({"report": False} | fields).items()}
        return self.http.post("/v1/analyses/vesicles", files={"file": ("movie.tif", movie())}, data=data)

    def submit(self, **fields):
        return self.post(**fields).raise_for_status().json()["id"]

    def job(self, job_id):
        return self.http.get(f"/v1/jobs/{job_id}").raise_for_status().json()

    def ended(self, job_id):
        until(lambda: self.job(job_id)["state"] not in ("queued", "running"))
        return self.job(job_id)

    def stuck_job(self):
        """A job that stays running because its analysis is suspended, and that process."""
        self.ended(self.submit())  # Once this is through, the child is up and idle.
        child = self.running(ANALYSIS)
        child.suspend()
        job_id = self.submit()
        until(lambda: self.job(job_id)["state"] == "running")
        return job_id, child

    def stored(self):
        return set((self.data / "files").rglob("*"))
