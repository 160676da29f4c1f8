"""A worker: Celery's consumer, the children and a reaper."""

import logging
import threading
from contextlib import closing

from core.analyses import ANALYSES
from worker.attempts import attempt
from worker.broker import TASK
from worker.children import Children
from worker.reaper import reap, ring_all
from worker.service import Service

KERNELS = [analysis.function for analysis in ANALYSES.values()]  # Imported while no job waits.

log = logging.getLogger(__name__)


def work(service: Service, stopping: threading.Event) -> None:
    """Run jobs until `stopping` is set, then give back those that are unfinished."""
    with closing(Children(service.settings, service.settings.concurrency, *KERNELS)) as children:

        @service.broker.celery.task(name=TASK, shared=False)
        def answer(job_id: str) -> None:
            attempt(service, children, stopping, job_id)

        ring_all(service)
        # Not in the main thread, where Celery would take up to 2 s to notice a signal.
        threading.Thread(target=_consume, args=[service, stopping], daemon=True).start()
        while not stopping.wait(service.settings.reap_s):
            try:
                reap(service)
            except Exception:  # The next round may find the database or the broker back.
                log.exception("The reaper missed a round")
        children.retire()


def _consume(service: Service, stopping: threading.Event) -> None:
    service.broker.celery.set_default()  # The pool's threads look the task up in the default app.
    try:
        service.broker.celery.WorkController(
            pool_cls="threads",  # numba's OpenMP layer aborts after a fork.
            concurrency=service.settings.concurrency,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()
    finally:
        stopping.set()
