"""Each voxel's mean and noise over time."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, error_model="numpy")
def temporal_moments(
    stack: np.ndarray, z: int, lifts: np.ndarray, gains: np.ndarray, ceiling: np.ndarray
) -> tuple:
    """Of slice `z` of a TZYX stack in which frame t is `lifts[t]` + `gains[t]` × the still image.

    Returns that image, and the variance of the noise from differences in time. Both leave out NaN,
    and frames in which a voxel is above its `ceiling` in the still image.
    """
    frames, _, height, width = stack.shape
    still, variance = np.empty((2, height, width), np.float32)
    for y in range(height):
        total, weight, squares, steps = np.zeros((4, width))
        for t in range(frames):
            row = stack[t, z, y]
            for x in range(width):
                seen = row[x] <= lifts[t] + gains[t] * ceiling[y, x]
                total[x] += gains[t] * (row[x] - lifts[t]) if seen else 0.0
                weight[x] += gains[t] ** 2 if seen else 0.0
        total /= weight
        for t in range(1, frames):
            row, before = stack[t, z, y], stack[t - 1, z, y]
            lift, gain = lifts[t] - lifts[t - 1], gains[t] - gains[t - 1]
            for x in range(width):
                step = row[x] - before[x] - lift - gain * total[x]
                seen = (row[x] <= lifts[t] + gains[t] * ceiling[y, x]) & (
                    before[x] <= lifts[t - 1] + gains[t - 1] * ceiling[y, x]
                )
                squares[x] += step * step if seen else 0.0
                steps[x] += 1.0 if seen else 0.0
        for x in range(width):
            still[y, x], variance[y, x] = total[x], squares[x] / (2 * steps[x])
    return still, variance
