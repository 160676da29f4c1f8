"""The `statistics` of a vesicles summary."""

from pydantic import BaseModel, Field


class Histogram(BaseModel):
    """`counts[i]` is how often `values[i]` occurs. Values that never occur are left out."""

    values: list[int] = Field(examples=[[1, 2, 3]])
    counts: list[int] = Field(examples=[[410, 96, 12]])


class VesicleStatistics(BaseModel):
    """Figures in seconds are null where the frame interval is unknown."""

    site_voxels: tuple[int, int, int] = Field(description="A site's size along Z, Y and X.")
    sites: int = Field(description="Sites in the analysed region.")
    active_sites: int
    passages: int
    mean_sojourn_frames: float | None
    mean_sojourn_s: float | None
    frequency_histogram: Histogram = Field(description="Active sites by their number of passages.")
    sojourn_histogram: Histogram = Field(description="Passages by their length in frames.")
