"""What a client can do with a job."""

import logging
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.exc import IntegrityError

from core.analyses import analysis_named
from core.images.info import ReadOptions
from core.run import check
from worker import datasets, strays, webhooks
from worker.database import lock
from worker.errors import ConflictError, NotFoundError
from worker.records import earlier, find, fingerprint
from worker.service import Service
from worker.storage import job_key, result_key
from worker.tables import UNFINISHED, Dataset, Job, Label, State
from worker.turns import give_up_turn, next_turn

log = logging.getLogger(__name__)


def submit(service: Service, job: Job, dataset: Dataset | None = None, masks: Dataset | None = None) -> Job:
    """Queue `job`, or return the one that an earlier request with its idempotency key made.

    The job names its datasets, or new ones come with it and are recorded along with it.
    What headers or parameters rule out is refused.
    """
    asked = (job.analysis, job.parameters, job.labels, job.report, job.webhook)
    uploaded = [each and each.fingerprint for each in (dataset, masks)]
    job.fingerprint = fingerprint(*asked, job.dataset_id, job.masks_dataset_id, uploaded)
    if old := earlier(service, job):  # First, since its datasets may have been deleted since.
        return old
    if dataset is None:
        dataset = find(service, Dataset, job.dataset_id)
        masks = None if job.masks_dataset_id is None else find(service, Dataset, job.masks_dataset_id)
    job.dataset_id, job.masks_dataset_id = dataset.id, masks.id if masks else None
    job.parameters, job.webhook_due = dataset.options | job.parameters, 0 if job.webhook else None
    _check(service, job, dataset, masks)
    try:
        _record(service, job, [each for each in (dataset, masks) if each])
    except IntegrityError:
        if old := earlier(service, job):
            return old
        raise
    log.info("Accepted", extra={"job_id": job.id, "owner": job.owner})
    service.broker.ring(job.id)
    return job


def read_options(parameters: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in parameters.items() if key in ReadOptions.model_fields}


def _check(service: Service, job: Job, dataset: Dataset, masks: Dataset | None) -> None:
    if job.webhook:
        webhooks.allowed(service.settings, job.webhook)
    analysis = analysis_named(job.analysis)
    parameters = analysis.parse(job.parameters)
    image = datasets.info(service, dataset, read_options(job.parameters))
    check(analysis, image, datasets.info(service, masks, {}) if masks else None, parameters)


def _record(service: Service, job: Job, inputs: list[Dataset]) -> None:
    with service.sessions.begin() as session:
        lock(session.connection())  # Or parallel submissions would all find room in the queue.
        job.turn = next_turn(service, session)
        session.add(job)
        session.flush()
        session.add_all(Label(job_id=job.id, key=key, value=value) for key, value in job.labels.items())
        for dataset in inputs:
            if dataset.number is None:
                datasets.record(session, dataset)
            elif (
                session.scalar(select(Dataset.id).where(Dataset.id == dataset.id).with_for_update(read=True))
                is None
            ):
                raise NotFoundError(f"The dataset '{dataset.id}' has just been deleted.")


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
    return service.storage.local(result_key(job.id, job.attempt), [name]) / name


def cancel(service: Service, job_id: str) -> Job:
    """A worker that is running the job finds out at its next heartbeat, and kills the analysis."""
    find(service, Job, job_id)
    unfinished = update(Job).where(Job.id == job_id, Job.state.in_(UNFINISHED))
    with service.sessions.begin() as session:
        give_up_turn(session, job_id)
        session.execute(unfinished.values(state=State.CANCELLED, finished_at=time.time()))
    job = find(service, Job, job_id)
    if job.state != State.CANCELLED:
        raise ConflictError(f"The job cannot be cancelled: it has already {job.state}.")
    return job


def remove(service: Service, job_id: str) -> None:
    """Delete a job with its result and the files that came with it. If it is running, it stops."""
    job = find(service, Job, job_id)
    with service.sessions.begin() as session:
        give_up_turn(session, job_id)
        session.execute(delete(Job).where(Job.id == job_id))
        strays.disown(session, job_key(job_id))
    strays.discard(service, job_key(job_id))
    for dataset_id in filter(None, (job.dataset_id, job.masks_dataset_id)):
        datasets.remove_if_orphaned(service, dataset_id)
