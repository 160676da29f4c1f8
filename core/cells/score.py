"""Precision, recall and the Jaccard index of found cells against true ones (section 4)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from core.cells.patch import Patch, intersection


class Score(NamedTuple):
    """Fractions of pixels: of the found cell, of the true cell, and of their union. `match` is the found cell."""

    precision: float
    recall: float
    jaccard: float
    match: int | None = None


def score(found: Sequence[Patch], truth: Sequence[Patch]) -> list[Score]:
    """A score for each true cell, matched one to one for the greatest total Jaccard index.

    A true cell left without a match scores 0. Found cells left over do not count.
    """
    trues, founds, common = overlaps(truth, found)
    true_areas, found_areas = np.array([t.area for t in truth], int), np.array([f.area for f in found], int)
    jaccard = common / (true_areas[trues] + found_areas[founds] - common)
    pairs, scores = best_pairs(trues, founds, jaccard), [Score(0.0, 0.0, 0.0)] * len(truth)
    for t, f, both, index in zip(trues.tolist(), founds.tolist(), common, jaccard, strict=True):
        if pairs.get(t) == f:
            scores[t] = Score(both / found_areas[f], both / true_areas[t], index, f)
    return scores


def overlaps(first: Sequence[Patch], second: Sequence[Patch]) -> np.ndarray:
    """Three rows: the places in each list of the pairs that overlap, and their pixels in common."""
    starts = np.reshape([patch.origin for patch in second], (-1, 2))
    stops = starts + np.reshape([patch.mask.shape for patch in second], (-1, 2))
    pairs = [
        (a, b, common)
        for a, patch in enumerate(first)
        for b in np.flatnonzero(((starts < patch.origin + patch.mask.shape) & (patch.origin < stops)).all(axis=1))
        if (common := intersection(patch, second[int(b)]))
    ]
    return np.array(pairs, int).reshape(-1, 3).T


def best_pairs(rows: np.ndarray, columns: np.ndarray, worth: np.ndarray) -> dict[int, int]:
    """The column of each matched row, one to one, for the greatest total of the offered pairs' worth."""
    if not len(rows):
        return {}
    singles, spare = (np.arange(rows.max() + 1), columns.max() + 1)  # Each row has a spare column, worth nothing.
    entries = np.r_[worth, 0 * singles] + 1.0, (np.r_[rows, singles], np.r_[columns, spare + singles])
    matched = min_weight_full_bipartite_matching(sparse.csr_array(entries), maximize=True)
    return {row: column for row, column in np.transpose(matched).tolist() if column < spare}


def matched_points(found: np.ndarray, truth: np.ndarray, within: float) -> np.ndarray:
    """For each true point (n×2), whether a found point of its own lies `within` that many pixels."""
    near = np.linalg.norm(truth.reshape(-1, 1, 2) - found.reshape(1, -1, 2), axis=2) <= within
    rows, columns = linear_sum_assignment(near, maximize=True)
    matched = np.zeros(len(truth), bool)
    matched[rows] = near[rows, columns]
    return matched
