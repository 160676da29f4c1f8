"""The process in which analyses run, one after another.

It reads one order per line of stdin, and answers on stdout with lines of JSON: any number of
`{"progress": ...}`, then `{"error": ...}`, where the error is null after a success.
"""

import gc
import json
import os
import pkgutil
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from core.analyses import ANALYSES
from core.errors import UnusableError
from core.progress import Progress
from core.run import Request, run


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[orders], daemon=True).start()
    for analysis in ANALYSES.values():
        pkgutil.resolve_name(analysis.function)  # Import numba now, while no job waits.

    def answer(**message: Any) -> None:
        answers.write(json.dumps(message) + "\n")

    while True:
        answer(error=_carry_out(json.loads(orders.get()), answer))
        gc.collect()  # Figures hold their images in cycles, and an idle process never collects.


def _listen(orders: "queue.SimpleQueue[bytes]") -> None:
    for line in os.fdopen(os.dup(sys.stdin.fileno()), "rb"):
        orders.put(line)
    os._exit(0)  # The parent is gone.


def _carry_out(order: dict[str, Any], answer: Callable[..., None]) -> dict[str, str] | None:
    def tell(stage: str, done: int, total: int) -> None:
        answer(progress={"stage": stage, "done": int(done), "total": int(total)})

    try:
        run(Request.model_validate(order["request"]), Path(order["out"]), Progress(tell))
    except UnusableError as error:
        return {"code": "unusable", "detail": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"code": "internal", "detail": f"The analysis broke with {type(error).__name__}: {error}"}
    return None


if __name__ == "__main__":
    main()
