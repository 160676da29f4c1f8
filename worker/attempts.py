"""The Celery task: one attempt at a job, from claim to published result."""

import logging
import shutil
import threading
from pathlib import Path

from core.run import Request
from worker import jobs
from worker.children import Child, ChildDiedError, Children
from worker.claims import Claim, claim
from worker.heartbeat import Heartbeat
from worker.records import find
from worker.service import Service
from worker.storage import result_key
from worker.tables import Dataset, Job

log = logging.getLogger(__name__)


def scratch_name(job: Job) -> str:
    return f"{job.id}-{job.attempt}"


def attempt(service: Service, children: Children, stopping: threading.Event, job_id: str) -> None:
    """Run the job if it is still queued. A repeated message finds that it is not, and does nothing."""
    with children.borrow() as child:
        held = None if stopping.is_set() else claim(service, job_id)
        if held is None:
            return
        log.info("Job %s: attempt %d started", job_id, held.job.attempt)
        scratch = service.settings.scratch / scratch_name(held.job)
        published = False
        try:
            published = _run(held, child, stopping, scratch)
        except ChildDiedError as death:
            if held.release() if stopping.is_set() else held.lose(str(death)):
                log.warning("Job %s: attempt %d was interrupted", job_id, held.job.attempt)
        except Exception as error:
            held.fail("internal", f"The worker broke with {type(error).__name__}: {error}")
            raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            if not published:
                service.storage.delete(result_key(job_id, held.job.attempt))


def _run(held: Claim, child: Child, stopping: threading.Event, scratch: Path) -> bool:
    """Whether a result was published."""
    out, request = scratch / "result", _request(held.service, held.job).model_dump(mode="json")
    scratch.mkdir()
    with Heartbeat(held, stopping, abort=child.kill) as heartbeat:
        error = child.order("analyse", scratch, heartbeat.note, request=request, out=str(out)).get("error")
        files = (
            [] if error else held.service.storage.put_folder(result_key(held.job.id, held.job.attempt), out)
        )
    if error:
        log.warning("Job %s failed: %r", held.job.id, error["detail"])
        held.fail(**error)
        return False
    return held.publish(files, heartbeat.progress)


def _request(service: Service, job: Job) -> Request:
    masks = find(service, Dataset, job.masks_dataset_id) if job.masks_dataset_id else None
    return jobs.request_for(service, job, find(service, Dataset, job.dataset_id), masks)
