"""What each view is asked, and what it answers."""

from pydantic import BaseModel, ConfigDict, Field

from core.analysis import View


class SiteQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    z: int = Field(0, ge=0, description="As `site_z` in sites.csv, and so on.")
    y: int = Field(0, ge=0)
    x: int = Field(0, ge=0)
    t: int = Field(0, ge=0, description="A long movie is shown for 600 frames around this one.")


class SiteTrace(BaseModel):
    """One site over time: its voxels, and the dynamic programme's fit. Null is a value that is unknown."""

    start: int = Field(description="The frame of the first value in each list.")
    signals: list[list[float | None]] = Field(description="[voxel][frame] in grey levels, if the image is still there.")
    chance: list[float | None] | None = Field(description="Of a vesicle: what the default method fits.")
    fit: list[float | None] = Field(description="F. For the paper's method, in grey levels.")
    lower: list[float | None] | None = Field(description="The lower level of the paper's fit.")


VESICLE_VIEWS = (View("site", SiteQuery, SiteTrace, "core.vesicles.views.site:site_trace", needs_image=True),)
