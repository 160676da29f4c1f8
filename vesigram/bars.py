"""Progress bars on stderr, one for each stage."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A listener for `(stage, done, total)`. Without a terminal it draws and imports nothing."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return

    from rich import console, progress

    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    stages: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)

        yield show
