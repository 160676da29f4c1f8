"""The default's regions, each with its nuclei or, for a cell whose nucleus is out of sight, a seed."""

import numpy as np

from core.cells.clumps import Region, Regions, find_regions
from core.cells.detection.bodies import cell_light, find_bodies
from core.cells.detection.nuclei import find_nuclei
from core.cells.frame import Detection, Frame
from core.cells.patch import Seed

# Without a nucleus, a region of this many nucleus areas is a cell: where the image's edge cuts it, and elsewhere.
CUT_CELL, WHOLE_CELL = 0.4, 4
DIMMEST = 0.5  # Of a typical cell's light. Anything dimmer without a nucleus is debris, or out of focus.


def detect_regions(frame: Frame, radius: float) -> Regions:
    nuclei, light = find_nuclei(frame.nuclei, radius), cell_light(frame.cells, radius)
    regions, strays = find_regions(Detection(nuclei, find_bodies(light, nuclei > 0, radius)))
    levels = [region.patch.under(light).mean() for region in regions if region.nuclei]
    least_light, least_area = DIMMEST * float(np.median(levels or [0])), CUT_CELL * np.pi * radius**2
    kept = [region for region in regions if region.nuclei or region.patch.area >= least_area]  # Not specks.
    return Regions(
        [region if region.nuclei else _seeded(region, light, least_light, radius) for region in kept], strays
    )


def _seeded(region: Region, light: np.ndarray, least_light: float, radius: float) -> Region:
    patch = region.patch
    large = patch.touches_border(light.shape) or patch.area >= WHOLE_CELL * np.pi * radius**2
    if large and patch.under(light).mean() >= least_light:
        return Region(patch, [Seed.near(patch.centre, patch, radius)])
    return region
