"""Submitting, awaiting and downloading a job over HTTP. Imports nothing of the service."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

POLL_S = 0.1


class ServiceError(Exception):
    """The service refused a request, or a job did not succeed."""


def submit(http: httpx.Client, analysis: str, path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return _checked(http.post(f"/v1/analyses/{analysis}", files={"file": file})).json()


def wait(
    http: httpx.Client, job: dict[str, Any], listener: Callable[[str, int, int], None]
) -> dict[str, Any]:
    """The job once it has succeeded."""
    while job["state"] in ("queued", "running"):
        time.sleep(POLL_S)
        job = _checked(http.get(job["links"]["self"])).json()
        if progress := job["progress"]:
            listener(progress["stage"], progress["done"], progress["total"])
    if job["state"] != "succeeded":
        raise ServiceError(job["error"]["detail"] if job["error"] else "The job was cancelled.")
    return job


def download(http: httpx.Client, job: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, address in job["links"]["files"].items():
        with http.stream("GET", address) as response:
            _checked(response)
            with (folder / Path(name).name).open("wb") as file:
                file.writelines(response.iter_bytes())


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_error:
        response.read()
        raise ServiceError(response.json()["detail"])
    return response
