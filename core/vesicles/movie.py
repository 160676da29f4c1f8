"""The part of the input that is analysed: one channel, within a region."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from core.errors import UnusableError
from core.images.image import Image
from core.images.info import ROI_SET, ImageInfo
from core.vesicles.parameters import VesicleParameters, site_voxels, vesicle_channel
from core.vesicles.sites import SiteGrid


@dataclass(frozen=True)
class Movie:
    """`frame(t)` reads a ZYX volume. `region` is the user's ZYX mask, if one was given."""

    info: ImageInfo
    channel: int
    frame: Callable[[int], np.ndarray]
    grid: SiteGrid
    region: np.ndarray | None

    @classmethod
    def of(cls, image: Image, masks: Image | None, parameters: VesicleParameters) -> "Movie":
        channel, sizes = vesicle_channel(image.info, parameters), image.info.sizes
        grid = SiteGrid.over((sizes.Z, sizes.Y, sizes.X), site_voxels(image.info, parameters))
        if parameters.site_um:  # The margin must be the same in µm too, or microscopes would still differ.
            grid = replace(grid, margin=tuple(side / 3 for side in site_voxels(image.info, parameters)))
        region = None if masks is None else np.broadcast_to(_region(masks), grid.volume)
        return cls(image.info, channel, lambda t: image.volume(t, channel), grid, region)

    def __len__(self) -> int:
        return self.info.sizes.T

    def whole_region(self) -> np.ndarray:
        return np.ones(self.grid.volume, bool) if self.region is None else self.region

    def analysed_sites(self) -> np.ndarray:
        return self.grid.touching(self.whole_region())


def _region(masks: Image) -> np.ndarray:
    """A mask's planes are its slices, whatever the file calls them. ROIs hold together, and for every slice."""
    sizes = masks.info.sizes
    planes = (np.nan_to_num(masks.plane(*at)) != 0 for at in np.ndindex(sizes.T, sizes.Z, sizes.C))
    region = reduce(np.logical_or, planes) if masks.info.format == ROI_SET else np.array(list(planes))
    if not region.any():
        raise UnusableError("The masks are zero everywhere. Mark the region to analyse with any other value.")
    return region
