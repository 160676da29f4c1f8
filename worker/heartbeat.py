"""The thread that keeps a lease while a job runs."""

import logging
import threading
from collections.abc import Callable
from typing import Any, Self

from sqlalchemy.exc import OperationalError

from worker.claims import Claim

BEAT_S = 0.25  # Also how soon progress shows and a cancel is noticed.

log = logging.getLogger(__name__)


class Heartbeat:
    """Renews `claim` with the latest progress. Calls `abort` if the claim is lost or the worker stops."""

    def __init__(self, claim: Claim, stopping: threading.Event, abort: Callable[[], None]) -> None:
        self.progress: dict[str, Any] | None = None
        self._claim, self._stopping, self._abort = claim, stopping, abort
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def note(self, progress: dict[str, Any]) -> None:
        self.progress = progress

    def _beat(self) -> None:
        while not self._over.wait(BEAT_S):
            try:
                if self._stopping.is_set() or not self._claim.renew(self.progress):
                    self._abort()
                    return
            except OperationalError:  # The database may be back before the lease lapses.
                log.exception("Job %s: missed a heartbeat", self._claim.job.id)
