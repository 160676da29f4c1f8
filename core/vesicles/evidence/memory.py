"""Noise that lingers from frame to frame, as after a denoiser, would look like a vesicle at rest."""

import numpy as np
from scipy import linalg

from core.threads import each_in_parallel
from core.vesicles.evidence.robust import sampled

LAGS = 4
LEAST_CORRELATION = 0.2  # Crowded movies with fresh noise in each frame stay below this.


def forget(whitened: np.ndarray) -> None:
    """Keep of each frame, in place, what the earlier ones do not predict."""
    correlations = _correlations(sampled(whitened[..., 1:], 2500) - sampled(whitened[..., :-1], 2500))
    if correlations[1] < LEAST_CORRELATION:
        return
    predictors = [
        linalg.solve_toeplitz(correlations[:n], correlations[1 : n + 1]) for n in range(1, LAGS + 1)
    ]

    def in_slice(planes: np.ndarray) -> None:
        for t in range(len(planes) - 1, 0, -1):
            weights = predictors[min(t, LAGS) - 1]
            for lag, weight in enumerate(weights, 1):
                planes[t] -= np.float32(weight) * np.nan_to_num(planes[t - lag])
            planes[t] /= np.sqrt(1 - weights @ correlations[1 : len(weights) + 1])

    each_in_parallel(in_slice, whitened.swapaxes(0, 1))


def _correlations(sample: np.ndarray) -> np.ndarray:
    """At lags from 0. Differences between neighbours hold the noise and, where they stay small, no vesicle."""
    sample = sample[:, np.isfinite(sample).all(axis=0)]
    if not sample.any():
        return np.eye(LAGS + 1)[0]
    sample = sample[:, sample.std(axis=0) <= 1.5 * np.median(sample.std(axis=0))]
    sample -= sample.mean(axis=0)
    sums = np.array([np.sum(sample[lag:] * sample[: len(sample) - lag]) for lag in range(LAGS + 1)])
    return sums / (sums[0] + 1e-30)
