"""A result folder appears whole or not at all, and never over a user's files."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from core.errors import UnusableError, writing_to
from core.progress import Progress
from core.results.report import Report, write_report
from core.results.summary import BaseSummary


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder beside `out` that becomes `out` if nothing is raised."""
    out = out.resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UnusableError(f"{out} is not an empty folder. Choose another, or empty it first.")
    with writing_to(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent)
    with scratch:
        folder = Path(scratch.name) / "result"
        folder.mkdir()
        yield folder
        if out.exists():  # Keep the user's own folder: a shell may be standing in it.
            for path in folder.iterdir():
                path.rename(out / path.name)
        else:
            folder.rename(out)


def finish(folder: Path, summary: BaseSummary, report: Callable[[], Report] | None, progress: Progress) -> None:
    (folder / "summary.json").write_text(summary.model_dump_json(indent=2), encoding="utf-8")
    if report:
        for draw in progress.over([report], "Drawing the report"):
            write_report(folder / "report.html", draw(), summary)
