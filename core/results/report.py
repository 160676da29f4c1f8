"""report.html: one self-contained page to check a result by. Its figures are SVG, so they can be exported."""

import base64
import html
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from core.results.summary import BaseSummary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 130  # Of the images within a figure.
EMBEDDED = re.compile(r'<img alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]+)"')


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Report:
    """An analysis's part of the page. `methods` is a paragraph to paste into a paper."""

    title: str
    headline: dict[str, str]
    pictures: list[Picture]
    methods: str
    tables: list[Table] = field(default_factory=list)


def write_report(path: Path, report: Report, summary: BaseSummary) -> None:
    import jinja2  # Not at the top: a run without a report would pay for the import.

    environment = jinja2.Environment(loader=jinja2.PackageLoader("core.results", "."), autoescape=True)
    environment.filters["svg"] = _svg
    page = environment.get_template("report.html").render(report=report, summary=summary)
    path.write_text(page, encoding="utf-8")


def figures_of(path: Path) -> dict[str, bytes]:
    """The SVG files within a report, by their titles."""
    embedded = EMBEDDED.findall(path.read_text(encoding="utf-8"))
    return {html.unescape(title): base64.b64decode(data) for title, data in embedded}


def _svg(figure: "Figure") -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Text stays text, for the reader's own fonts.
        figure.savefig(buffer, format="svg", dpi=DPI, metadata={"Date": None, "Creator": None})
    return base64.b64encode(buffer.getvalue()).decode()
