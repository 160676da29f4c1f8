"""Precision, recall and the Jaccard index of found cells against true ones (section 4)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from core.cells.patch import Patch, intersection


class Score(NamedTuple):
    """Fractions of pixels: of the found cell, of the true cell, and of their union."""

    precision: float
    recall: float
    jaccard: float


def score(found: Sequence[Patch], truth: Sequence[Patch]) -> list[Score]:
    """A score for each true cell, matched one to one for the greatest total Jaccard index.

    A true cell left without a match scores 0. Found cells left over do not count.
    """
    common = np.array([[intersection(t, f) for f in found] for t in truth]).reshape(len(truth), len(found))
    true_areas, found_areas = np.array([t.area for t in truth]), np.array([f.area for f in found])
    jaccard = common / (true_areas[:, None] + found_areas - common)
    scores = [Score(0.0, 0.0, 0.0)] * len(truth)
    for t, f in zip(*linear_sum_assignment(jaccard, maximize=True), strict=True):
        scores[t] = Score(common[t, f] / found_areas[f], common[t, f] / true_areas[t], jaccard[t, f])
    return scores


def matched_points(found: np.ndarray, truth: np.ndarray, within: float) -> np.ndarray:
    """For each true point (n×2), whether a found point of its own lies `within` that many pixels."""
    near = np.linalg.norm(truth.reshape(-1, 1, 2) - found.reshape(1, -1, 2), axis=2) <= within
    rows, columns = linear_sum_assignment(near, maximize=True)
    matched = np.zeros(len(truth), bool)
    matched[rows] = near[rows, columns]
    return matched
