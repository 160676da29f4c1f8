"""Mends what dead workers and a forgetful broker leave behind. Any number of reapers may run."""

import logging
import shutil
import time

from sqlalchemy import select, update

from worker.attempts import scratch_name
from worker.claims import Claim
from worker.service import Service
from worker.storage import result_key
from worker.tables import Job, State

HEAD_OF_QUEUE = 16  # Only these are rung again, or a long queue would flood the broker.

log = logging.getLogger(__name__)


def reap(service: Service) -> None:
    requeue_lapsed(service)
    ring_unrung(service)
    sweep_scratch(service)
    service.broker.forget_consumed()


def requeue_lapsed(service: Service) -> None:
    lapsed = Job.lease_until < time.time()
    with service.sessions() as session:
        jobs = session.scalars(select(Job).where(Job.state == State.RUNNING, lapsed)).all()
    for job in jobs:
        if Claim(service, job).lose("its worker stopped answering", lapsed):
            log.warning("Job %s: the lease of attempt %d lapsed", job.id, job.attempt)
            service.storage.delete(result_key(job.id, job.attempt))


def ring_unrung(service: Service) -> None:
    now = time.time()
    head = select(Job.number).where(Job.state == State.QUEUED).order_by(Job.number).limit(HEAD_OF_QUEUE)
    overdue = update(Job).where(Job.number.in_(head), Job.rung_at < now - service.settings.ring_again_s)
    with service.sessions.begin() as session:
        rung = session.execute(overdue.values(rung_at=now).returning(Job.number, Job.id)).all()
    for _, job_id in sorted(rung):
        service.broker.ring(job_id)


def ring_all(service: Service) -> None:
    """For a worker's start: its predecessor took the messages of waiting jobs with it."""
    with service.sessions() as session:
        waiting = session.scalars(select(Job.id).where(Job.state == State.QUEUED).order_by(Job.number)).all()
    for job_id in waiting:
        service.broker.ring(job_id)


def sweep_scratch(service: Service) -> None:
    folders = list(service.settings.scratch.iterdir())  # First: a folder is made only after its claim.
    with service.sessions() as session:
        in_use = {scratch_name(job) for job in session.scalars(select(Job).where(Job.state == State.RUNNING))}
    for folder in folders:
        if folder.name not in in_use:
            shutil.rmtree(folder, ignore_errors=True)
