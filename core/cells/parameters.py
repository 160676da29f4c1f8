"""What a user may set, and what the headers alone rule out."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, field_validator

from core.errors import UnusableError
from core.images.info import ImageInfo, ReadOptions

Method = Literal["voronoi", "slicing", "edges", "som"]
# Left to right, so that the command line's "1" is an index and not a name.
Channel = Annotated[NonNegativeInt | str | None, Field(union_mode="left_to_right")]


class CellParameters(ReadOptions):
    """How to find cells and split their clumps."""

    preset: Literal["paper"] = Field("paper", description="`paper` is the published method, as printed.")
    method: Method = Field(
        "slicing",
        description="How a clump is split: Voronoi partition, junction slicing (the paper's best), "
        "edge following or a self-organising map.",
    )
    nuclei_channel: Channel = Field(
        None, description="The channel of the nuclei, by name or index from 0. Unset: the first (red)."
    )
    cells_channel: Channel = Field(
        None,
        description="The channel of the cell bodies, by name or index from 0. Unset: the second (green).",
    )
    track: bool = Field(False, description="Whether cells keep their ids over time. The paper's do not.")
    seed: int = Field(0, ge=0, description="Seeds the order in which the self-organising map sees pixels.")

    @field_validator("track")
    @classmethod
    def _paper_does_not_track(cls, track: bool) -> bool:
        if track:
            raise ValueError("The paper's method takes each frame alone. Leave it out, or set it to false")
        return track


class Channels(NamedTuple):
    nuclei: int
    cells: int


def check_cells(image: ImageInfo, masks: ImageInfo | None, parameters: CellParameters) -> None:
    """Raise UnusableError unless the image has the channels asked for and the masks lie over it."""
    channels = choose_channels(image, parameters)
    if masks is not None:
        _check_masks(image, masks)
    elif image.sizes.C == 1:
        raise UnusableError(
            f"Cells need a channel of nuclei and a channel of cell bodies, but the image has one channel "
            f"({image.sizes}). If its axes were misread, set 'axes'; otherwise give masks."
        )
    elif channels.nuclei == channels.cells:
        raise UnusableError(
            f"'nuclei_channel' and 'cells_channel' are both channel {channels.cells}. Name two channels."
        )


def choose_channels(image: ImageInfo, parameters: CellParameters) -> Channels:
    """The channels named or, for one left unset, the paper's unless the other has taken it."""
    nuclei = _index(image, "nuclei_channel", parameters.nuclei_channel)
    cells = _index(image, "cells_channel", parameters.cells_channel)
    second = min(1, image.sizes.C - 1)
    if nuclei is None:
        nuclei = second if cells == 0 else 0
    if cells is None:
        cells = 0 if nuclei == second else second
    return Channels(nuclei, cells)


def _index(image: ImageInfo, parameter: str, channel: int | str | None) -> int | None:
    if channel is None or (isinstance(channel, int) and channel < image.sizes.C):
        return channel
    names = [name.casefold() for name in image.channels]
    if isinstance(channel, str) and names.count(channel.casefold()) == 1:
        return names.index(channel.casefold())
    listed = ", ".join(f"{index} ({name})" for index, name in enumerate(image.channels))
    raise UnusableError(f"Parameter '{parameter}' cannot be {channel!r}: choose one channel of {listed}.")


def _check_masks(image: ImageInfo, masks: ImageInfo) -> None:
    ours, theirs = image.sizes, masks.sizes
    if theirs.C < 2 or (theirs.T, theirs.Z, theirs.Y, theirs.X) != (ours.T, 1, ours.Y, ours.X):
        raise UnusableError(
            f"The masks have {theirs}, but this image needs T={ours.T}, Z=1, C=2, Y={ours.Y}, X={ours.X}: "
            "nucleus labels in channel 0 and the foreground in channel 1."
        )
