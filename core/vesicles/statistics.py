"""The `statistics` of a vesicles summary."""

from pydantic import BaseModel, Field

from core.comparable import Histogram


class ImagingStatistics(BaseModel):
    """What was estimated from the movie, or given in its place. Levels and noise are in grey levels."""

    camera_offset: float
    camera_gain: float = Field(description="The slope of the noise's variance on the level.")
    read_noise: float = Field(description="σ at the offset.")
    background: float = Field(description="The median of the still image.")
    bleaching: float = Field(description="The share of light lost by the last frame.")
    flicker: float = Field(description="σ of the light from frame to frame, as a share of it.")
    drift_px: tuple[float, float, float] = Field(description="By the last frame, along Z, Y and X.")
    largest_drift_px: float
    spot_sigma_xy_px: float
    spot_sigma_xy_um: float | None
    spot_sigma_z_px: float | None
    spot_sigma_z_um: float | None
    spot_assumed: bool = Field(description="Whether too few spots stood out to measure their size.")
    blank_frames: list[int]
    missing_voxels: int = Field(description="NaN or padding, summed over frames.")
    saturated_voxels: int = Field(description="Summed over frames.")
    hot_pixels: int


class FlowStatistics(BaseModel):
    """These do not depend on the size of a site. Speeds are in the plane, while moving."""

    vesicles_in_view: float = Field(description="On average. One that never moves is background.")
    vesicles_per_um3: float | None
    vesicles_per_um2: float | None
    mean_speed_px_per_frame: float | None
    mean_speed_um_per_s: float | None
    paused_share: float | None = Field(description="Of the vesicles' time.")


class Recall(BaseModel):
    """Of added vesicles of one brightness."""

    snr: float = Field(description="Their peak over the cell's median noise.")
    amplitude: float = Field(description="Their peak in grey levels, under the first frame's light.")
    passages: int
    recall: float | None = Field(description="Null where too few passages could be added to tell.")


class VesicleStatistics(BaseModel):
    """A figure is null where the calibration that it needs is unknown. Those per µm² are for 2D movies."""

    channel: int = Field(0, description="The index of the one that was analysed.")
    site_voxels: tuple[int, int, int] = Field(description="A site's size along Z, Y and X.")
    site_um: tuple[float | None, float | None, float | None]
    sites: int = Field(description="Sites in the analysed region.")
    active_sites: int
    passages: int
    expected_false_passages: float | None = Field(description="Null for the paper's method.")
    cut_passages: int = Field(description="Those whose start or end went unseen.")
    frames: int = Field(description="Frames analysed: all but the blank ones.")
    cell_voxels: int = Field(description="What rates refer to: the mask, or else the cell as estimated.")
    cell_um3: float | None
    cell_um2: float | None
    passages_per_frame: float
    passages_per_s: float | None
    passages_per_s_per_um3: float | None
    passages_per_s_per_um2: float | None
    mean_sojourn_frames: float | None = Field(description="By Kaplan–Meier, so allowing for cut passages.")
    mean_sojourn_s: float | None
    median_sojourn_frames: float | None = Field(description="By Kaplan–Meier.")
    median_sojourn_s: float | None
    frequency_histogram: Histogram = Field(description="Active sites by their number of passages.")
    sojourn_histogram: Histogram = Field(description="Passages by their length in frames, as seen.")
    flow: FlowStatistics | None = Field(description="Null for the paper's method.")
    imaging: ImagingStatistics | None = Field(description="Null for the paper's method.")
    sensitivity: list[Recall] | None = Field(description="Null unless asked for.")
