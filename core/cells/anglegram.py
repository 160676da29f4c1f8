"""The anglegram: the inner angle of every boundary point at every separation (section 3.1)."""

import numpy as np
from numba import njit

from core.cells.boundary import signed_area

MEAN_SIZE = 5  # The averaging filter is 5×5, as printed.
LEAST_ANGLE = 150  # Degrees. The authors' code ignores sharper angles before it averages.
FIRST_SEPARATION = 7  # Where the authors' code starts the maximum: nearer points show the pixel grid.
# Binds only on boundaries of over 2,052 points, several times a clump's, and keeps their cost linear.
LAST_SEPARATION = 1024
ROWS_AT_ONCE = 256  # Bounds memory at a few MB whatever the boundary's length.


def separations(points: int) -> np.ndarray:
    """The columns of the anglegram: j from 1 to N/2 − 2, as in the authors' code."""
    return np.arange(1, min(points // 2 - 2, LAST_SEPARATION) + 1)


def anglegram(boundary: np.ndarray, rows: np.ndarray | None = None, steps: np.ndarray | None = None) -> np.ndarray:
    """Θ[i, j − 1] in degrees: the angle inside the shape at point i, between points i − j and i + j.

    `boundary` is N×2 and closed, and may run either way. `rows` picks points, and wraps; `steps` picks separations.
    """
    count = len(boundary)
    rows, steps = (np.arange(count) if rows is None else rows % count, separations(count) if steps is None else steps)
    return _inner_angles(boundary.astype(np.float64, order="C"), rows, steps if signed_area(boundary) >= 0 else -steps)


@njit(cache=True, nogil=True)
def _inner_angles(boundary: np.ndarray, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    angles, (y, x) = np.empty((len(rows), len(steps)), np.float32), boundary.T
    for row, i in enumerate(rows):
        last = 180.0
        for column, step in enumerate(steps):
            ahead, behind = (i + step) % len(y), (i - step) % len(y)
            ay, ax, by, bx = y[ahead] - y[i], x[ahead] - x[i], y[behind] - y[i], x[behind] - x[i]
            angle = np.degrees(np.arctan2(ax * by - ay * bx, ax * bx + ay * by)) % 360
            # At the tip of a bent arm the two rays cross, and an angle just under 0° would pass for one near 360°.
            last = angle - 360 * np.rint((angle - last) / 360)
            angles[row, column] = min(max(last, 0), 360)
    return angles


def maximum_projection(boundary: np.ndarray) -> np.ndarray:
    """θ̂max for each point: the greatest angle of its row once averaged. 0 if the boundary is too short."""
    count, margin = len(boundary), MEAN_SIZE // 2
    projection = np.zeros(count)
    if len(separations(count)) >= FIRST_SEPARATION + margin:
        for first in range(0, count, ROWS_AT_ONCE):
            stop = min(first + ROWS_AT_ONCE, count)
            angles = anglegram(boundary, np.arange(first - margin, stop + margin))
            projection[first:stop] = _averaged(angles[:, FIRST_SEPARATION - 1 - margin :]).max(axis=1)
    return projection


def _averaged(angles: np.ndarray) -> np.ndarray:
    """The mean over each whole window of the angles that are not ignored, or LEAST_ANGLE if all are."""
    counted = angles >= LEAST_ANGLE
    total, number = _window_sums(angles * counted), _window_sums(counted.astype(np.uint8))
    return np.maximum(total / np.maximum(number, 1), LEAST_ANGLE)


def _window_sums(values: np.ndarray) -> np.ndarray:
    """Not a running sum, whose rounding would depend on where the boundary starts."""
    windows = np.lib.stride_tricks.sliding_window_view
    for axis in (0, 1):
        values = np.asarray(sum(np.moveaxis(windows(values, MEAN_SIZE, axis), -1, 0)))
    return values
