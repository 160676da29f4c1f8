"""Fits that vesicles cannot pull."""

import math

import numpy as np

SAMPLED_VOXELS = 10_000  # Enough to fix a frame's light to a hundredth of the noise.
MAD_TO_SIGMA = 1.4826
TUKEY_SIGMAS = 4.685  # Keeps 95% of the precision of least squares on Gaussian noise.


def tukey_weights(residuals: np.ndarray) -> np.ndarray:
    reach = TUKEY_SIGMAS * MAD_TO_SIGMA * np.median(np.abs(residuals)) + 1e-12
    return np.maximum(1 - (residuals / reach) ** 2, 0) ** 2


def line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple:
    """Intercept and slope by weighted least squares, along the last axis. Without spread in x, the slope is 0."""
    total, x_mean = weights.sum(axis=-1), np.mean(x)
    x = x - x_mean
    sx, sxx, sy, sxy = ((weights * term).sum(axis=-1) / total for term in (x, x * x, y, x * y))
    slope = (sxy - sx * sy) / np.where(sxx > sx * sx, sxx - sx * sx, np.inf)
    return sy - slope * (sx + x_mean), slope


def sampled(values: np.ndarray, most: int = SAMPLED_VOXELS) -> np.ndarray:
    """Voxels from all over the last three axes: the same ones for any array of that volume."""
    count = math.prod(values.shape[-3:])
    chosen = np.random.default_rng(0).choice(count, min(most, count), replace=False)
    z, y, x = np.unravel_index(np.sort(chosen), values.shape[-3:])
    return np.ascontiguousarray(values[..., z, y, x], float)
