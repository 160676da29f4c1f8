"""The worker's side of its child processes. Cancel, shutdown and a crash in a reader are all one kill."""

import json
import queue
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from core.run import Request
from worker.processes import spawn


class ChildDiedError(Exception):
    """The child ended before it had answered."""


class Child:
    """A running `worker.child`."""

    def __init__(self) -> None:
        self._process = spawn("worker.child", {}, stdout=subprocess.PIPE)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, request: Request, out: Path, note: Callable[[Any], None]) -> dict[str, str] | None:
        """Have the result written to `out`, passing progress to `note`. Returns the error, if any."""
        assert self._process.stdin
        assert self._process.stdout
        order = json.dumps({"request": request.model_dump(mode="json"), "out": str(out)})
        with suppress(BrokenPipeError):  # A dead child shows below, as the end of its answers.
            print(order, file=self._process.stdin, flush=True)
        while (line := self._process.stdout.readline()).endswith("\n"):
            answer = json.loads(line)
            if "error" in answer:
                return answer["error"]
            note(answer["progress"])
        status = self._process.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        raise ChildDiedError(f"the analysis {how}; it may have run out of memory")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


class Children:
    """Children that stay warm between jobs: importing numba takes longer than a small job does."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._idle: queue.SimpleQueue[Child] = queue.SimpleQueue()
        for _ in range(count):
            self._idle.put(Child())

    @contextmanager
    def borrow(self, wanted_again: Callable[[], bool]) -> Iterator[Child]:
        """A living child. If it dies, and another is wanted, that one starts warming at once."""
        child = _revived(self._idle.get())
        try:
            yield child
        except BaseException:
            child.kill()  # It may be in the middle of an order.
            raise
        finally:
            self._idle.put(_revived(child) if wanted_again() else child)

    def close(self) -> None:
        """Wait until every child is handed back, and end it."""
        for _ in range(self._count):
            self._idle.get().close()


def _revived(child: Child) -> Child:
    if child.alive:
        return child
    child.close()
    return Child()
