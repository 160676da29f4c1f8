"""The default's junctions: concavities deeper than the pixel grid can make, each with a confidence."""

import numpy as np
from scipy import ndimage

from core.cells.anglegram import anglegram
from core.cells.boundary import standard_order
from core.cells.junctions import STRAIGHT, Junction, circular_peaks

SMOOTHING = 2.5  # Boundary points. Takes most of the staircase out of an outline.
SEPARATIONS = np.array([4, 6, 9, 13, 19])  # Boundary points, for a nucleus of USUAL_RADIUS pixels or less.
USUAL_RADIUS = 10
LEAST_DEPTH = 0.45  # pixels behind the chord: the steps of a slanting edge reach 0.4.
SURE_ANGLE = 40  # Degrees beyond straight at which a junction is two thirds certain.
CORNER_ANGLE = 115  # Degrees, over a twelfth of the outline either way. A circle has 150, and an ellipse of 2:1, 110.


def find_concavities(boundary: np.ndarray, radius: float = USUAL_RADIUS) -> list[Junction]:
    """The junctions of a closed N×2 boundary, the most confident first. Its cost is linear in N."""
    zoom, order = max(radius / USUAL_RADIUS, 1), standard_order(boundary)
    steps = np.rint(SEPARATIONS * zoom).astype(int)
    steps = steps[steps < len(boundary) / 4]
    if not len(steps):
        return []
    smooth = ndimage.gaussian_filter1d(boundary[order].astype(float), SMOOTHING * zoom, axis=0, mode="wrap")
    beyond = anglegram(smooth, steps=steps) - STRAIGHT
    depths = steps * np.sin(np.radians(beyond / 2))
    sharpness, angles = beyond.mean(axis=1, dtype=float), STRAIGHT + beyond.max(axis=1)
    peaks = np.array(circular_peaks(beyond.clip(-5).mean(axis=1, dtype=float), 0.0, int(2 * steps[0])), int)
    peaks = peaks[depths[peaks].max(axis=1) > LEAST_DEPTH * zoom]
    peaks = peaks[np.argsort(-sharpness[peaks], kind="stable")]
    # Confidence is high for a concavity that is sharp at every separation, as where two outlines cross.
    columns = (
        order[peaks],
        *boundary[order[peaks]].T,
        angles[peaks],
        1 - np.exp(-sharpness[peaks].clip(0) / SURE_ANGLE),
    )
    return [Junction(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def count_corners(boundary: np.ndarray) -> int:
    """The points of a cell, from the troughs of its anglegram: 0 for a round cell, 1 for a drop, 2 for a spindle."""
    step = len(boundary) // 12
    if step < 2:
        return 0
    troughs = -anglegram(boundary, steps=np.array([step]))[:, 0].astype(float)
    return len(circular_peaks(troughs, -float(CORNER_ANGLE), 2 * step))
