"""The Celery task: attempts at jobs, each from claim to published result."""

import logging
import shutil
import threading
from pathlib import Path

from sqlalchemy.exc import OperationalError

from core.errors import UnusableError
from core.run import Request
from worker import datasets, strays
from worker.children import Child, ChildDiedError, Children
from worker.claims import Claim, claim_next
from worker.errors import ForbiddenError, NotFoundError, StorageError
from worker.heartbeat import Heartbeat
from worker.imports import stamps
from worker.records import find
from worker.service import Service
from worker.storage import result_key
from worker.tables import Dataset, Job

log = logging.getLogger(__name__)


def scratch_name(job: Job) -> str:
    return f"{job.id}-{job.attempt}"


def drain(service: Service, children: Children, stopping: threading.Event) -> None:
    """Run jobs until none is queued. A repeated message finds none, and does nothing."""
    while not stopping.is_set():
        with children.borrow() as child:
            if (held := claim_next(service)) is None:
                return
            pause = _attempt(held, child, stopping)
        stopping.wait(pause)


def _attempt(held: Claim, child: Child, stopping: threading.Event) -> float:
    """Returns for how many seconds to leave the queue alone, so that one outage does not use up every attempt."""
    service, job = held.service, held.job
    about, scratch = {"job_id": job.id, "attempt": job.attempt}, service.settings.scratch / scratch_name(job)
    log.info("Started", extra=about)
    try:
        log.info("Ended: %s", _run(held, child, stopping, scratch), extra=about)
    except StorageError as error:
        log.warning("Interrupted: %s", error, extra=about)
        held.lose(str(error).lower().rstrip("."), code="storage")
        return service.settings.lease_s
    except (UnusableError, ForbiddenError, NotFoundError) as error:
        held.fail("unusable", str(error))
    except OperationalError:  # The lease will lapse, and the job be queued again.
        log.exception("The database is out of reach", extra=about)
    except Exception as error:
        log.exception("The worker broke", extra=about)
        held.fail("internal", f"The worker broke with {type(error).__name__}.")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        strays.discard(service, result_key(job.id, job.attempt))
    return 0


def _run(held: Claim, child: Child, stopping: threading.Event, scratch: Path) -> str:
    """Returns how it ended, for the log."""
    out, key = scratch / "result", result_key(held.job.id, held.job.attempt)
    scratch.mkdir(parents=True)
    with Heartbeat(held, stopping, child) as heartbeat:
        request = _request(held.service, held.job, scratch)
        order = {"request": request.model_dump(mode="json"), "out": str(out)}
        before = stamps(inputs := [*request.files, *request.masks])
        try:
            error = child.order("analyse", scratch, heartbeat.note, **order).get("error")
        except ChildDiedError as death:
            if not (error := heartbeat.breach):
                held.release() if stopping.is_set() else held.lose(str(death))
                return "interrupted"
        if error and error["code"] == "storage":
            raise StorageError(error["detail"])
        if error:
            held.fail(**error)
            return f"failed: {error['detail']}"
        if stamps(inputs) != before:
            raise UnusableError("The input changed while it was analysed. Submit it again once it is whole.")
        strays.expect(held.service, key)
        files = held.service.storage.put_folder(key, out)
    return "succeeded" if held.publish(files, heartbeat.progress) else "no longer held"


def _request(service: Service, job: Job, scratch: Path) -> Request:
    dataset = find(service, Dataset, job.dataset_id)
    masks = find(service, Dataset, job.masks_dataset_id) if job.masks_dataset_id else None
    return Request(
        analysis=job.analysis,
        files=datasets.paths(service, dataset, scratch),
        masks=datasets.paths(service, masks, scratch) if masks else [],
        parameters=job.parameters,
        labels=job.labels,
        report=job.report,
        checksum=dataset.checksum or None,
    )
