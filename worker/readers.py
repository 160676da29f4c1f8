"""Reads headers and planes for the API in other processes, so that a bad file fails its own request alone."""

import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from core.errors import UnusableError
from worker.children import ChildDiedError, Children
from worker.settings import Settings

WARM, MOST = 2, 8  # Each takes some 80 MB. Further requests wait their turn.


class Readers:
    def __init__(self, settings: Settings) -> None:
        self._seconds, self._turns = settings.read_s, threading.Semaphore(MOST)
        self._children = Children(settings, 0, "core.images.readers.tiff")

    def warm(self) -> None:
        self._children.warm(WARM)

    def ask(self, order: str, **arguments: Any) -> Any:
        """The result of a function of `worker.orders`."""
        with (
            self._turns,
            tempfile.TemporaryDirectory(prefix="vesigram-") as scratch,
            self._children.borrow() as child,
        ):
            timer, deadline = threading.Timer(self._seconds, child.kill), time.monotonic() + self._seconds
            timer.start()
            try:
                answer = child.order(order, Path(scratch), lambda _: None, **arguments)
            except ChildDiedError:
                cause = (
                    f"took over {self._seconds:g} s (VESIGRAM_READ_S)"
                    if time.monotonic() >= deadline
                    else "crashed its reader"
                )
                raise UnusableError(f"Reading the file {cause}. It is probably damaged.") from None
            finally:
                timer.cancel()
        if "error" in answer:
            raise (UnusableError if answer["error"]["code"] == "unusable" else RuntimeError)(
                answer["error"]["detail"]
            )
        return answer["result"]

    def close(self) -> None:
        self._children.close()
