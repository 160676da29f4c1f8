"""The a-contrario test for activity at a site (section III.A)."""

from functools import cache

import numpy as np
from scipy import special

PAPER_SIGNALS, PAPER_VOTES = 27, 6


def active(signals: np.ndarray, sigmas: np.ndarray, alpha: float) -> np.ndarray:
    """For each site of `signals[t, voxel, site]`, whether enough voxels vary by more than noise."""
    frames, voxels, _ = signals.shape
    varying = frames * signals.var(axis=0) > special.chdtri(frames - 1, alpha) * sigmas**2
    return (varying.sum(axis=0) >= votes_needed(voxels, alpha)) & np.isfinite(signals).all(axis=(0, 1))


@cache
def votes_needed(voxels: int, alpha: float) -> int:
    """The count that noise reaches about as seldom as it does the paper's 6 of 27.

    Scaling the count with the voxels would not do: 2 of 9 is forty times as likely as 6 of 27.
    """
    tails = special.bdtrc(np.arange(voxels), voxels, alpha)
    paper = special.bdtrc(PAPER_VOTES - 1, PAPER_SIGNALS, alpha)
    with np.errstate(divide="ignore"):
        return int(np.argmin(np.abs(np.log(tails / paper)))) + 1
