"""A progress bar on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str, int, int], None]


@contextmanager
def progress_bars(wanted: bool = True) -> Iterator[Listener]:
    """A listener for `(stage, done, total)`. Outside a terminal or a notebook it draws and imports nothing."""
    if not wanted or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda stage, done, total: None
        return
    from rich import console, progress

    name = progress.TextColumn("{task.description}", markup=False)
    columns = name, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    # A notebook shows a terminal's line that is drawn anew, and so needs no widgets. It can take back only one.
    screen = console.Console(stderr=True, force_terminal=True, force_jupyter=False)
    with progress.Progress(*columns, console=screen, transient=True) as bars:
        bar = bars.add_task("", visible=False)
        yield lambda stage, done, total: bars.update(bar, description=stage, completed=done, total=total, visible=True)
