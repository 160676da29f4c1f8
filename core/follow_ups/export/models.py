"""The formats, and what rules each out."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from core.errors import UnusableError
from core.follow_ups.follow_up import Parameters
from core.results.stored import Stored

Format = Literal["imagej", "qupath", "ctc", "svg"]


class ExportParameters(Parameters):
    format: Format = Field(
        description="For cells: an ImageJ ROI set, QuPath GeoJSON or a Cell Tracking Challenge folder. "
        "For any result: the report's figures as SVG."
    )


class ExportStatistics(BaseModel):
    exported: int = Field(description="How many outlines, tracks or figures were written.")


def check_export(results: Sequence[Stored], _: object, parameters: ExportParameters) -> None:
    if parameters.format != "svg":
        results[0].analysed("cells")
    elif not (results[0].folder / "report.html").exists():
        raise UnusableError(f"{results[0].name} was made without a report, so it has no figures. Make it with one.")
