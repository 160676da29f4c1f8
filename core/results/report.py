"""report.html: one self-contained page to check a result by."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from core.results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Report:
    """An analysis's part of the page. `methods` is a paragraph to paste into a paper."""

    title: str
    headline: dict[str, str]
    pictures: list[Picture]
    methods: str


def write_report(path: Path, report: Report, summary: Summary) -> None:
    import jinja2  # Not at the top: a run without a report would pay for the import.

    environment = jinja2.Environment(loader=jinja2.PackageLoader("core.results", "."), autoescape=True)
    environment.filters["png"] = _png
    page = environment.get_template("report.html").render(report=report, summary=summary)
    path.write_text(page, encoding="utf-8")


def _png(figure: "Figure") -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return base64.b64encode(buffer.getvalue()).decode()
