"""What each view is asked, and what it answers."""

from pydantic import BaseModel, ConfigDict, Field

from core.analysis import View


class FrameQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    t: int = Field(0, ge=0, description="Frame.")


class ClumpQuery(FrameQuery):
    clump: int = Field(0, ge=0, description="As in clumps.csv.")


class Outline(BaseModel):
    cell: int
    rings: list[list[int]] = Field(description="x, y, x, y, … along the edges of pixels. Fill them even-odd.")


class FrameOutlines(BaseModel):
    """The whole outline of each cell and nucleus in a frame."""

    cells: list[Outline]
    nuclei: list[Outline]


class ClumpAnglegram(BaseModel):
    """A clump's anglegram, at evenly spaced points of its boundary."""

    boundary_points: int = Field(description="The length of the whole boundary.")
    points: list[tuple[int, int]] = Field(description="(x, y) of each one shown, clockwise on screen.")
    separations: list[int]
    angles: list[list[int]] = Field(description="[point][separation], in degrees. Over 180 is concave.")
    greatest: list[int] = Field(description="Each point's greatest averaged angle.")


CELL_VIEWS = (
    View("outlines", FrameQuery, FrameOutlines, "core.cells.views.outlines:outlines"),
    View("anglegram", ClumpQuery, ClumpAnglegram, "core.cells.views.anglegram:clump_anglegram"),
)
