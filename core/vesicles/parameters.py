"""What a user may set for vesicles, and what the headers alone rule out."""

from typing import Literal, Self

from pydantic import Field, model_validator

from core.errors import UnusableError
from core.images.info import ImageInfo, ReadOptions

FEWEST_FRAMES = 8  # With fewer, a vesicle cannot be told from the background, nor the noise measured.


class VesicleParameters(ReadOptions):
    """Defaults are the paper's constants."""

    preset: Literal["paper"] = Field("paper", description="`paper` is the published method, as printed.")
    channel: int | str | None = Field(None, description="The channel with the vesicles, by index or name.")
    site: int = Field(3, ge=1, le=32, description="Side of a site, in voxels.")
    window: int = Field(60, ge=FEWEST_FRAMES, le=240, description="N, the most frames analysed at once.")
    alpha: float = Field(0.05, gt=0, lt=1, description="α, the level of the activity test for one voxel.")
    shortest: int = Field(2, ge=1, description="w, the fewest frames in a part of the partition.")
    longest: int | None = Field(None, ge=1, description="W, the most frames in a part. Unset, the window.")
    fewest_signals: int | None = Field(
        None, ge=1, description="h, the fewest voxels in a part. Unset, 6 of 27 and in proportion."
    )
    penalty_k: float = Field(2.0, gt=1, description="K of the Birgé–Massart penalty.")
    penalty_theta: float = Field(2.0, gt=0, description="θ of the Birgé–Massart penalty.")
    threshold: float | None = Field(
        None, description="The grey level above which F is a passage. Unset, a 1D watershed finds the hills."
    )

    @model_validator(mode="after")
    def _parts_can_tile_a_window(self) -> Self:
        if self.longest is not None and self.longest < 2 * self.shortest - 1:
            raise ValueError("longest must be at least 2 × shortest − 1, or some windows cannot be cut")
        return self


def check_vesicles(image: ImageInfo, masks: ImageInfo | None, parameters: VesicleParameters) -> None:
    sizes = image.sizes
    if sizes.T < FEWEST_FRAMES:
        hint = (
            f" If its {sizes.Z} slices are time, say so with axes, such as axes=TYX." if sizes.Z > 1 else ""
        )
        raise UnusableError(
            f"Vesicles need a movie of {FEWEST_FRAMES} frames or more; this has {sizes.T}.{hint}"
        )
    if 2 * parameters.shortest > min(parameters.window, sizes.T):
        raise UnusableError("shortest must be at most half of the window, and of the movie's frames.")
    vesicle_channel(image, parameters)
    if masks is not None:
        planes = masks.sizes.T * masks.sizes.Z * masks.sizes.C
        if (masks.sizes.Y, masks.sizes.X) != (sizes.Y, sizes.X) or planes not in (1, sizes.Z):
            raise UnusableError(
                f"The masks ({masks.sizes}) do not fit the movie ({sizes}): give one YX or ZYX image of its size."
            )


def vesicle_channel(image: ImageInfo, parameters: VesicleParameters) -> int:
    if parameters.channel is not None:
        return image.channel_index(parameters.channel)
    if image.sizes.C > 1:
        raise UnusableError(
            f"The movie has several channels. Set channel to one of: {image.channel_choices()}."
        )
    return 0
