"""Junctions: the peaks of the anglegram's maximum projection (section 3.1)."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from core.cells.anglegram import maximum_projection
from core.cells.boundary import standard_order

PEAK_DISTANCE = 25  # Boundary points; the paper's MinPeakDistance.
PEAK_DEVIATIONS = 0.75  # The paper's MinPeakHeight is the mean plus this many standard deviations.
STRAIGHT = 180  # Degrees. By the paper's definition a junction's inner angle is greater.


@dataclass(frozen=True)
class Junction:
    """Point `index` of its boundary, at (`y`, `x`). `angle` is θ̂max, in degrees."""

    index: int
    y: int
    x: int
    angle: float
    confidence: float | None = None


def find_junctions(boundary: np.ndarray) -> list[Junction]:
    """The junctions of a closed N×2 boundary, strongest first, wherever it starts and however it runs."""
    order = standard_order(boundary)  # So that even ties fall the same way.
    projection = maximum_projection(boundary[order])
    y, x = boundary[order].T
    return [
        Junction(int(order[peak]), int(y[peak]), int(x[peak]), float(projection[peak]))
        for peak in circular_peaks(projection, least_height(projection), PEAK_DISTANCE)
    ]


def least_height(projection: np.ndarray) -> float:
    return max(float(projection.mean() + PEAK_DEVIATIONS * projection.std()), STRAIGHT)


@njit(cache=True, nogil=True)
def circular_peaks(values: np.ndarray, height: float, distance: int) -> list[int]:
    """MATLAB's findpeaks on a ring: maxima above `height`, none within `distance` of a higher one kept."""
    starts = np.flatnonzero(values != np.roll(values, 1))  # A plateau counts once, at its first point.
    levels = values[starts]
    maxima = starts[(levels > np.roll(levels, 1)) & (levels > np.roll(levels, -1)) & (levels > height)]
    peaks, taken = [], np.zeros(len(values), np.bool_)
    for peak in maxima[np.argsort(-values[maxima], kind="mergesort")]:
        if not taken[peak]:
            peaks.append(peak)
            for near in range(peak - distance, peak + distance + 1):
                taken[near % len(values)] = True
    return peaks
