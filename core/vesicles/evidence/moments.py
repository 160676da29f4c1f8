"""Each voxel's mean and noise over time."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, error_model="numpy")
def temporal_moments(
    stack: np.ndarray, z: int, lifts: np.ndarray, gains: np.ndarray, centre: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of slice `z` of a TZYX stack in which frame t is `lifts[t]` + `gains[t]` × the still image.

    Returns that image, and the variance of the noise from differences in time. Both leave out NaN, and frames in
    which a voxel is more than its `reach` above `centre`, a rough still image that also keeps float32 precise.
    """
    frames, _, height, width = stack.shape
    still, variance = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    zero, one, unseen = np.float32(0), np.float32(1), np.float32(np.nan)
    total, weight, squares = (np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32))
    steps, before = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        total[:], weight[:], squares[:], steps[:], before[:] = zero, zero, zero, zero, unseen
        for t in range(frames):
            row, lift, gain = stack[t, z, y], np.float32(lifts[t]), np.float32(gains[t])
            for x in range(width):
                excess = row[x] - lift - gain * centre[y, x]
                seen = excess <= reach[y, x]
                total[x] += gain * excess if seen else zero
                weight[x] += gain * gain if seen else zero
                step = (excess - before[x]) if seen else unseen
                squares[x] += step * step if step == step else zero
                steps[x] += one if step == step else zero
                before[x] = excess if seen else unseen
        for x in range(width):
            still[y, x], variance[y, x] = centre[y, x] + total[x] / weight[x], squares[x] / (2 * steps[x])
    return still, variance
