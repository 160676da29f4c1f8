"""Fits that vesicles cannot pull."""

import math

import numpy as np

SAMPLED_VOXELS = 20_000  # Enough to fix a frame's light to a hundredth of the noise.
MAD_TO_SIGMA = 1.4826
TUKEY_SIGMAS = 4.685  # Keeps 95% of the precision of least squares on Gaussian noise.


def tukey_weights(residuals: np.ndarray) -> np.ndarray:
    reach = TUKEY_SIGMAS * MAD_TO_SIGMA * np.median(np.abs(residuals)) + 1e-12
    return np.maximum(1 - (residuals / reach) ** 2, 0) ** 2


def line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Intercept and slope by weighted least squares. Without spread in x, the slope is 0."""
    x_mean, y_mean = np.average(x, weights=weights), np.average(y, weights=weights)
    spread = np.sum(weights * (x - x_mean) ** 2)
    slope = np.sum(weights * (x - x_mean) * (y - y_mean)) / spread if spread > 0 else 0.0
    return float(y_mean - slope * x_mean), float(slope)


def sampled(values: np.ndarray) -> np.ndarray:
    """Voxels from all over the last three axes: the same ones for any array of that volume."""
    count = math.prod(values.shape[-3:])
    chosen = np.random.default_rng(0).choice(count, min(SAMPLED_VOXELS, count), replace=False)
    return np.ascontiguousarray(values[..., *np.unravel_index(np.sort(chosen), values.shape[-3:])], float)
