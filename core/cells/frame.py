"""One time point as the stages see it: two planes, and the user's masks if there are any."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from core.cells.parameters import Channels
from core.errors import UnusableError
from core.images.image import Image


@dataclass(frozen=True)
class Frame:
    """The two fluorescence channels, YX, in float32."""

    nuclei: np.ndarray
    cells: np.ndarray


@dataclass(frozen=True)
class Detection:
    """`nuclei` holds labels from 1; `foreground` is boolean."""

    nuclei: np.ndarray
    foreground: np.ndarray


def read_frame(image: Image, t: int, channels: Channels) -> Frame:
    return Frame(_projection(image, t, channels.nuclei), _projection(image, t, channels.cells))


def read_detection(masks: Image, t: int) -> Detection:
    """The user's nuclei and foreground. Labels are renumbered, since they may be as large as they like."""
    given = np.nan_to_num(masks.plane(t, 0, 0))
    inside = given != 0
    values, ranks = np.unique(given[inside], return_inverse=True)
    if (values < 0).any() or (values.astype(float) % 1).any():
        raise UnusableError(
            f"Channel 0 of the masks has negative or fractional values in frame {t}. "
            "It must hold a whole number for each nucleus, and 0 elsewhere."
        )
    nuclei = np.zeros(given.shape, np.int32)
    nuclei[inside] = ranks + 1
    return Detection(nuclei, np.nan_to_num(masks.plane(t, 0, 1)) != 0)


def _projection(image: Image, t: int, channel: int) -> np.ndarray:
    """The maximum over Z. Pixels that hold no number, as registration leaves them, become background."""
    slices = (image.plane(t, z, channel) for z in range(image.info.sizes.Z))
    plane = reduce(np.fmax, slices).astype(np.float32)
    finite = np.isfinite(plane)
    if not finite.all():
        plane[~finite] = np.median(plane[finite]) if finite.any() else 0
    return plane
