"""The number of models of each dimension, and the Birgé–Massart penalty that follows (equation 4)."""

from functools import cache

import numpy as np

from core.vesicles.partition import Parts


@cache
def log_model_counts(frames: int, signals: int, parts: Parts) -> np.ndarray:
    """log card(D) for each D from 0, and −∞ where there is no such model.

    An interval adds one dimension if whole, and two if split at any of M − 2h + 1 ranks.
    """
    ranks = signals - 2 * parts.fewest_signals + 1
    log_ranks = np.log(ranks) if ranks > 0 else -np.inf
    counts = np.full((frames + 1, parts.most(frames, signals) + 1), -np.inf)
    counts[0, 0] = 0
    for stop in range(parts.shortest, frames + 1):
        before = np.logaddexp.reduce(counts[max(0, stop - parts.longest) : stop - parts.shortest + 1])
        counts[stop, 1:] = before[:-1]
        counts[stop, 2:] = np.logaddexp(counts[stop, 2:], before[:-2] + log_ranks)
    return counts[frames]


def birge_massart(frames: int, signals: int, parts: Parts, k: float, theta: float) -> np.ndarray:
    """pen(D) / σ² for each D from 0, and ∞ where there is no such model."""
    counts = log_model_counts(frames, signals, parts)
    dimensions = np.flatnonzero(np.isfinite(counts))
    penalty = np.full(len(counts), np.inf)
    penalty[dimensions] = k * dimensions * (1 + np.sqrt(theta + 2 * counts[dimensions] / dimensions)) ** 2
    return penalty
