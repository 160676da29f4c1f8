"""One analysis from files to a result folder. The command line and the worker both call this."""

import pkgutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from core.analyses import analysis_named
from core.analysis import Analysis, Outcome, Task
from core.checksum import checksum_of
from core.errors import UnusableError
from core.images.image import Image
from core.images.info import ImageInfo, ReadOptions, unchosen_series
from core.images.opening import open_image
from core.progress import Progress
from core.results.report import write_report
from core.results.summary import Input, Summary


class Request(BaseModel):
    """What to analyse, and how."""

    analysis: str
    files: list[Path]
    masks: list[Path] = []
    parameters: dict[str, Any] = {}
    labels: dict[str, str] = {}
    report: bool = True
    checksum: str | None = None
    """Of `files`, if the caller knows it already."""


def check(analysis: Analysis, image: ImageInfo, masks: ImageInfo | None, parameters: ReadOptions) -> None:
    """Raise UnusableError for whatever the headers or the parameters rule out."""
    if len(image.series) > 1 and parameters.series is None:
        raise unchosen_series(image.series)
    if min(image.sizes.Y, image.sizes.X) < 2:
        raise UnusableError(f"The image ({image.sizes}) is a line, not a plane. Check axes.")
    analysis.check(image, masks, parameters)


def run(request: Request, out: Path, progress: Progress | None = None) -> Summary:
    """Write the result into `out`, which must be absent or empty. It appears whole or not at all."""
    analysis = analysis_named(request.analysis)
    with (
        _opened(request) as (image, masks, parameters),
        _staged(out) as folder,
        ThreadPoolExecutor(1) as pool,
    ):
        checksum = pool.submit(lambda: request.checksum or checksum_of(request.files))
        task = Task(image, masks, parameters, folder, progress or Progress())
        outcome: Outcome = pkgutil.resolve_name(analysis.function)(task)
        names = [path.resolve().name if path.is_dir() else path.name for path in request.files]
        summary: Summary = Summary[analysis.parameters, analysis.statistics](  # type: ignore[name-defined]
            analysis=analysis.name,
            software_version=version("vesigram"),
            labels=request.labels,
            input=Input(**dict(image.info), files=names, checksum=checksum.result()),
            parameters=parameters,
            warnings=outcome.warnings,
            statistics=outcome.statistics,
        )
        (folder / "summary.json").write_text(summary.model_dump_json(indent=2), encoding="utf-8")
        if request.report:
            for draw in task.progress.over([outcome.report], "Drawing the report"):
                write_report(folder / "report.html", draw(), summary)
    return summary


@contextmanager
def _opened(request: Request) -> Iterator[tuple[Image, Image | None, ReadOptions]]:
    analysis = analysis_named(request.analysis)
    parameters = analysis.parse(request.parameters)
    with ExitStack() as stack:
        image = stack.enter_context(open_image(request.files, parameters))
        masks = stack.enter_context(open_image(request.masks)) if request.masks else None
        check(analysis, image.info, masks.info if masks else None, parameters)
        yield image, masks, parameters


@contextmanager
def _staged(out: Path) -> Iterator[Path]:
    """A folder beside `out` that becomes `out` if nothing is raised."""
    out = out.resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UnusableError(f"{out} is not an empty folder. Choose another, or empty it first.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent)
    except OSError as error:
        raise UnusableError(f"Cannot write to {out}: {error.strerror}. Choose another folder.") from None
    with scratch:
        folder = Path(scratch.name) / "result"
        folder.mkdir()
        yield folder
        if out.exists():  # Keep the user's own folder: a shell may be standing in it.
            for path in folder.iterdir():
                path.rename(out / path.name)
        else:
            folder.rename(out)
