"""The Celery task: attempts at jobs, each from claim to published result."""

import logging
import shutil
import threading
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from sqlalchemy.exc import OperationalError

from core.errors import UnusableError
from core.follow_ups.run import FollowUpRequest
from core.run import Request
from worker import datasets, results, strays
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
        order, request, inputs = _order(held.service, held.job, scratch)
        before, arguments = stamps(inputs), {"request": request.model_dump(mode="json"), "out": str(out)}
        try:
            error = child.order(order, scratch, heartbeat.note, **arguments).get("error")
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


def _order(service: Service, job: Job, scratch: Path) -> tuple[str, BaseModel, list[Path]]:
    """Its name in `worker.orders`, its request, and the users' files that it reads."""
    dataset, masks = (find(service, Dataset, each) if each else None for each in (job.dataset_id, job.masks_dataset_id))
    files, more = (datasets.paths(service, each, scratch / each.id) if each else [] for each in (dataset, masks))
    asked: dict[str, Any] = {"parameters": job.parameters, "labels": job.labels, "report": job.report}
    if job.job_ids:
        sources = (find(service, Job, each) for each in job.job_ids)
        folders = {source.id: results.folder(service, source, into=scratch / source.id) for source in sources}
        asked |= {"outlines": files, "outlines_options": dataset.options} if dataset else {}
        return "follow", FollowUpRequest(follow_up=job.analysis, results=folders, **asked), files
    asked |= {"masks": more, "masks_options": masks.options} if masks else {}
    checksum = dataset.checksum if dataset else None
    return "analyse", Request(analysis=job.analysis, files=files, checksum=checksum, **asked), files + more
