"""What a frame would show without vesicles: the still cell, under that frame's light, with the camera's noise."""

from dataclasses import dataclass

import cv2
import numpy as np

from core.threads import in_parallel
from core.vesicles.evidence.camera import Camera, estimate_camera
from core.vesicles.evidence.light import Light, measure_light
from core.vesicles.evidence.moments import temporal_moments
from core.vesicles.evidence.robust import sampled
from core.vesicles.parameters import VesicleParameters


@dataclass(frozen=True)
class Background:
    """`still` is ZYX, and NaN where a voxel is never seen or never changes. `smooth` is the same with less noise."""

    still: np.ndarray
    smooth: np.ndarray
    light: Light
    camera: Camera

    def sigmas(self, t: int, voxels: tuple[np.ndarray, ...]) -> np.ndarray:
        """The noise of these voxels in frame `t` of the window."""
        return np.sqrt(self.camera.variance(self.light.lifts[t] + self.light.gains[t] * self.smooth[voxels]))


def estimate_background(
    stack: np.ndarray, frames: np.ndarray, kept_noise: float, fading: float | None, given: VesicleParameters
) -> Background:
    """Of a registered TZYX stack, in which interpolation has left the share `kept_noise` of the variance."""
    light = measure_light(sampled(stack))
    still, variance = _moments(stack, light)
    camera = estimate_camera(sampled(still), sampled(variance) / kept_noise, light.offset(), given)
    if fading is not None or not given.correct_flicker:
        light = light.overridden(frames, camera.offset, fading, given.correct_flicker)
        still = _moments(stack, light)[0]
    filled = np.nan_to_num(still, nan=camera.offset)
    smooth = np.array([cv2.GaussianBlur(plane, (3, 3), 0) for plane in filled])
    if given.background is not None:
        still[np.isfinite(still)] = given.background
    return Background(still, np.maximum(smooth, np.nanmin(still, initial=np.inf)), light, camera)


def _moments(stack: np.ndarray, light: Light) -> tuple[np.ndarray, np.ndarray]:
    def of_slice(z: int) -> tuple[np.ndarray, np.ndarray]:
        still, variance = temporal_moments(stack, z, light.lifts, light.gains)
        still[~(np.fmin.reduce(stack[:, z]) < np.fmax.reduce(stack[:, z]))] = np.nan
        return still, variance

    stills, variances = zip(*in_parallel(of_slice, range(stack.shape[1])), strict=True)
    return np.array(stills), np.array(variances)
