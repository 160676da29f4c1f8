"""A job's state for those who wait for it."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator

from fastapi import Response
from starlette.concurrency import run_in_threadpool

from app.schemas import Job
from worker import tables
from worker.records import find
from worker.service import Service
from worker.turns import place

FIRST_POLL_S, LAST_POLL_S = (0.02, 0.5)  # A short job is seen to end at once, and a long one costs little to watch.
RETRY_AFTER_S = 1


def current(service: Service, job_id: str) -> Job:
    row = find(service, tables.Job, job_id)
    return Job.of(row, place(service, row))


async def watched(service: Service, job_id: str) -> AsyncIterator[Job]:
    """The job again and again, until it has ended."""
    pause = FIRST_POLL_S
    while True:
        yield (job := await run_in_threadpool(current, service, job_id))
        if job.state not in tables.UNFINISHED:
            return
        await asyncio.sleep(pause)
        pause = min(1.1 * pause, LAST_POLL_S)


async def answer(service: Service, job_id: str, wait_s: int, status: int, known: str | None = None) -> Response:
    """The job once it has ended or `wait_s` is up; or 304 if its ETag is among those `known`."""
    deadline = time.monotonic() + wait_s
    async for job in watched(service, job_id):  # noqa: B007, since the last is the one that is wanted
        if time.monotonic() >= deadline:
            break
    body = job.model_dump_json().encode()
    headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"', "Cache-Control": "private, no-cache"}
    headers |= {"Retry-After": str(RETRY_AFTER_S)} if job.state in tables.UNFINISHED else {}
    headers |= {"Preference-Applied": f"wait={wait_s}"} if wait_s else {}
    headers |= {"Location": job.links.self} if status == 202 else {}
    if headers["ETag"] in (known or ""):
        return Response(status_code=304, headers=headers)
    return Response(body, status, headers, "application/json")
