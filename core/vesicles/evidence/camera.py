"""The camera's noise against grey level."""

from dataclasses import dataclass

import numpy as np

from core.vesicles.evidence.robust import line
from core.vesicles.parameters import VesicleParameters

LEVEL_GROUPS = 24


@dataclass(frozen=True)
class Camera:
    """Variance is `intercept` + `gain` × level, and no less than `least` where that line is extrapolated."""

    offset: float
    gain: float
    intercept: float
    least: float

    def variance(self, level: np.ndarray) -> np.ndarray:
        return np.maximum(self.intercept + self.gain * level, self.least)

    @property
    def read_noise(self) -> float:
        return max(self.intercept + self.gain * self.offset, 0) ** 0.5


def estimate_camera(
    levels: np.ndarray, variances: np.ndarray, offset: float | None, given: VesicleParameters
) -> Camera:
    """A line through the median variance of voxels of like level, since most voxels see no vesicle.

    `offset` is what changes of the light showed, if anything. Failing that, it is where the noise would vanish.
    """
    usable = np.flatnonzero(np.isfinite(levels) & (variances > 0))
    if not len(usable):
        return Camera(0, 0, 1, 1)
    groups = np.array_split(usable[np.argsort(levels[usable])], min(LEVEL_GROUPS, len(usable)))
    x, y = (np.array([np.median(values[group]) for group in groups]) for values in (levels, variances))
    gain = max(line(x, y, y**-2)[1], 0) if given.camera_gain is None else given.camera_gain
    intercept = float(np.average(y - gain * x, weights=y**-2))
    if offset is None:
        offset = max(-intercept / gain, min(x[0], 0)) if gain else min(x[0], 0)
    offset = float(min(offset, x[0])) if given.camera_offset is None else given.camera_offset
    if given.read_noise is not None:
        intercept = given.read_noise**2 - gain * offset
    return Camera(offset, gain, intercept, y.min() / 2)
