"""What a client can do with a job."""

import logging
import time
from collections.abc import Iterable
from pathlib import Path

from kombu.exceptions import OperationalError
from sqlalchemy import ColumnElement, delete, select, update

from core.run import Request
from worker import datasets
from worker.errors import ConflictError, NotFoundError
from worker.records import find
from worker.service import Service
from worker.storage import job_key, result_key
from worker.tables import UNFINISHED, Dataset, Job, Label, State

log = logging.getLogger(__name__)


def submit(service: Service, job: Job, dataset: Dataset, masks: Dataset | None = None) -> Job:
    """Queue `job`, unless headers or parameters rule it out. New datasets are recorded along with it."""
    job.dataset_id, job.masks_dataset_id = dataset.id, masks.id if masks else None
    job.parameters = (dataset.options or {}) | job.parameters
    service.readers.ask("check", request=request_for(service, job, dataset, masks).model_dump(mode="json"))
    new: list[Dataset] = [each for each in filter(None, (dataset, masks)) if each.number is None]
    for upload in new:
        datasets.describe(service, upload)
    with service.sessions.begin() as session:
        session.add_all([*new, job])
        session.flush()
        session.add_all(Label(job_id=job.id, key=key, value=value) for key, value in job.labels.items())
    try:
        service.broker.ring(job.id)
    except OperationalError:  # The job is accepted all the same: the reaper rings again.
        log.exception("Job %s: the broker is out of reach", job.id)
    return job


def request_for(service: Service, job: Job, dataset: Dataset, masks: Dataset | None) -> Request:
    return Request(
        analysis=job.analysis,
        files=datasets.paths(service, dataset),
        masks=datasets.paths(service, masks) if masks else [],
        parameters=job.parameters,
        labels=job.labels,
        report=job.report,
        checksum=dataset.checksum,
    )


def matching(state: State | None, labels: Iterable[tuple[str, str]]) -> list[ColumnElement[bool]]:
    """The conditions for a list of jobs in `state` that have all of `labels`."""
    conditions: list[ColumnElement[bool]] = [Job.state == state] if state else []
    for key, value in labels:
        conditions.append(Job.id.in_(select(Label.job_id).where(Label.key == key, Label.value == value)))
    return conditions


def result_file(service: Service, job_id: str, name: str) -> Path:
    job = find(service, Job, job_id)
    if job.state != State.SUCCEEDED:
        cause = f" {job.error['detail']}" if job.error else ""
        raise ConflictError(f"The job has no result: its state is '{job.state}'.{cause}")
    if name not in job.files:
        raise NotFoundError(f"The result has no file '{name}'. Its files are: {', '.join(job.files)}.")
    return service.storage.path(f"{result_key(job.id, job.attempt)}/{name}")


def cancel(service: Service, job_id: str) -> Job:
    """A worker that is running the job finds out at its next heartbeat, and kills the analysis."""
    unfinished = update(Job).where(Job.id == job_id, Job.state.in_(UNFINISHED))
    with service.sessions.begin() as session:
        session.execute(unfinished.values(state=State.CANCELLED, finished_at=time.time()))
    job = find(service, Job, job_id)
    if job.state != State.CANCELLED:
        raise ConflictError(f"The job cannot be cancelled: it has already {job.state}.")
    return job


def remove(service: Service, job_id: str) -> None:
    """Delete a job with its result and the files that came with it. If it is running, it stops."""
    job = find(service, Job, job_id)
    with service.sessions.begin() as session:
        session.execute(delete(Job).where(Job.id == job_id))
    service.storage.delete(job_key(job_id))
    for dataset_id in filter(None, (job.dataset_id, job.masks_dataset_id)):
        datasets.remove_if_orphaned(service, dataset_id)
