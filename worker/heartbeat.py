"""The thread that keeps a lease while a job runs."""

import logging
import threading
import time
from typing import Any, Self

from sqlalchemy.exc import OperationalError

from worker.children import Child
from worker.claims import Claim

BEAT_S = 0.25  # Also how soon progress shows and a cancel is noticed.

log = logging.getLogger(__name__)


class Heartbeat:
    """Renews `claim` with the latest progress. Kills the child if the claim is lost, the worker stops,
    or a limit is passed; `breach` is then the job's error.
    """

    def __init__(self, claim: Claim, stopping: threading.Event, child: Child) -> None:
        self.progress: dict[str, Any] | None = None
        self._claim, self._stopping, self._child = claim, stopping, child
        self.breach: dict[str, str] | None = None
        self._deadline = time.monotonic() + claim.service.settings.time_limit_s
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
            self.breach = self._breach()
            if self.breach or self._stopping.is_set() or not self._still_held():
                self._child.kill()
                return

    def _still_held(self) -> bool:
        try:
            return self._claim.renew(self.progress)
        except OperationalError:  # The database may be back before the lease lapses.
            log.warning("Missed a heartbeat", extra={"job_id": self._claim.job.id})
            return True

    def _breach(self) -> dict[str, str] | None:
        settings = self._claim.service.settings
        if time.monotonic() > self._deadline:
            return {
                "code": "time_limit",
                "detail": f"It ran for over {settings.time_limit_s:g} s (VESIGRAM_TIME_LIMIT_S).",
            }
        if self._child.memory() > settings.memory_limit:
            detail = f"It needed over {settings.memory_limit:,} bytes (VESIGRAM_MEMORY_LIMIT_BYTES)."
            return {"code": "memory_limit", "detail": detail}
        return None
