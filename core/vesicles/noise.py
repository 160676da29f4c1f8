"""The paper's robust estimate of the noise (section II.B.4)."""

import numpy as np

MEDIAN_TO_SIGMA = 1.5  # The paper's rounding of 1 / Φ⁻¹(3/4).


def signal_noise(signals: np.ndarray) -> np.ndarray:
    """σ of each signal, with time on the first axis.

    Every other difference is independent of the rest, so the odd and the even ones each give an estimate.
    """
    steps = np.abs(np.diff(np.moveaxis(signals, 0, -1)), order="C")
    odd, even = _median(steps[..., 0::2]), _median(steps[..., 1::2])
    sigmas, dim = MEDIAN_TO_SIGMA * (odd + even) / (2 * 2**0.5), odd * even == 0
    # With under a photon a voxel most differences are 0, and their median says that there is no noise.
    sigmas[dim] = np.sqrt((steps[dim] ** 2).mean(axis=-1) / 2)
    return sigmas


def site_noise(sigmas: np.ndarray) -> np.ndarray:
    """σ of each site, from those of its signals on the first axis."""
    return _median(sigmas.T)


def _median(values: np.ndarray) -> np.ndarray:
    """Along the last axis. On short rows NumPy's SIMD sort is several times faster than its median."""
    ordered, count = np.sort(values), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2
