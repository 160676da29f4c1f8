"""Local maxima of the scores. Most are noise: motion decides which are vesicles."""

import itertools

import cv2
import numpy as np
from numba import njit

from core.threads import in_parallel
from core.vesicles.evidence.background import Background
from core.vesicles.evidence.scores import Spot, centre_and_spread

# `at` is (z, y, x). `score` is standard normal on noise. `unit` is the amplitude, in grey levels, of a score of 1.
# A `dark` peak is a minimum. No vesicle makes one, so they show what else moves in the movie.
PEAK = np.dtype(
    [("t", np.int32), ("at", np.float32, 3), ("score", np.float32), ("unit", np.float32), ("dark", bool)]
)
LEAST_SCORE = 1.8  # Lower peaks say no more than a missed frame does.
MOST_SCORE = 600  # The brightest class that the model of motion knows.
# Voxels a peak, at least, in 2D and in 3D. Steps grow with the square of the peaks, so the weakest beyond this go.
ROOM_2D, ROOM_3D = 80, 330
UNREST_SIGMAS = 5  # The side of a block in which the noise is measured anew, in spot widths.
UNREST_ALLOWED = 1.15  # Three standard errors of that measure.


def find_peaks(scores: np.ndarray, frames: np.ndarray, background: Background, spot: Spot) -> np.ndarray:
    """The bright and the dark peaks of a TZYX stack of scores, in order of time."""
    centre, spread = centre_and_spread(scores)
    unrest = np.array(
        list(in_parallel(lambda z: _unrest(scores[:, z], centre, spread, spot), range(scores.shape[1])))
    )
    height, skewness = spot.height(scores.shape[1:]), spot.skewness(scores.shape[1:])
    most = 10 + scores[0].size // (ROOM_3D if scores.shape[1] > 2 else ROOM_2D)

    def peaks_of(job: tuple[int, int]) -> np.ndarray:
        t, sign = job
        rows = maxima(sign * scores[t], sign * centre + LEAST_SCORE * spread)
        voxels, excess = (
            tuple(np.rint(rows[:, :3]).astype(int).T),
            np.minimum(rows[:, 3] - sign * centre, MOST_SCORE * spread),
        )
        sigmas, raw = background.sigmas(t, voxels), excess / spread / unrest[voxels]
        peaks = np.zeros(len(rows), PEAK)
        peaks["t"], peaks["at"], peaks["dark"] = frames[t], rows[:, :3], sign < 0
        peaks["score"] = unskewed(raw, skewness * background.camera.gain / sigmas) if sign > 0 else raw
        peaks["unit"] = excess * sigmas * height / np.maximum(peaks["score"], LEAST_SCORE)
        least = np.sort(peaks["score"])[-most - 1] if len(peaks) > most else 0
        return peaks[peaks["score"] > max(least, LEAST_SCORE)]

    return np.concatenate(list(in_parallel(peaks_of, itertools.product(range(len(scores)), (1, -1)))))


def _unrest(planes: np.ndarray, centre: float, spread: float, spot: Spot) -> np.ndarray:
    """How much wider than elsewhere the dark side of the scores is: where the cell itself stirs. At least 1."""
    squares, seen = np.zeros((2, *planes[0, ::2, ::2].shape), np.float32)
    for plane in planes[:, ::2, ::2]:
        squares += np.fmin(plane - centre, 0) ** 2
        seen += plane == plane
    side = 2 * round(UNREST_SIGMAS * spot.sigma_xy / 4) + 1
    local = (
        np.sqrt(2 * cv2.blur(squares, (side, side)).clip(0) / np.maximum(cv2.blur(seen, (side, side)), 1))
        / spread
    )
    return np.maximum(cv2.resize(local, planes.shape[:0:-1]) / UNREST_ALLOWED, 1)


def unskewed(scores: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Few photons make bright noise more common than dark. This is the signed root of Poisson's deviance."""
    skew = skew.astype(float).clip(1e-3, 3)
    excess = (scores * (1 - np.minimum(skew, 1) / 6) - skew / 6).clip(0) * skew
    return np.sqrt(2 * ((1 + excess) * np.log1p(excess) - excess).clip(0)) / skew + skew / 6


@njit(cache=True, nogil=True)
def maxima(scores: np.ndarray, least: float) -> np.ndarray:
    """Rows of (z, y, x, score) for each voxel above `least` and its 26 neighbours, to a fraction of a voxel."""
    depth, height, width = scores.shape
    found = []
    for z in range(depth):
        for y in range(height):
            row = scores[z, y]
            for x in range(width):
                if row[x] > least and not row[max(x - 1, 0)] > row[x] and _highest(scores, z, y, x):
                    dz, up_z = _vertex(scores[:, y, x], z)
                    dy, up_y = _vertex(scores[z, :, x], y)
                    dx, up_x = _vertex(row, x)
                    found.append((z + dz, y + dy, x + dx, row[x] + up_z + up_y + up_x))
    return np.array(found).reshape(-1, 4) if found else np.zeros((0, 4))


@njit(cache=True, nogil=True, inline="always")
def _highest(scores: np.ndarray, z: int, y: int, x: int) -> bool:
    depth, height, width = scores.shape
    if scores[z, y, min(x + 1, width - 1)] > scores[z, y, x]:
        return False
    for k in range(max(z - 1, 0), min(z + 2, depth)):
        for j in range(max(y - 1, 0), min(y + 2, height)):
            for i in range(max(x - 1, 0), min(x + 2, width)):
                if scores[k, j, i] > scores[z, y, x]:
                    return False
    return True


@njit(cache=True, nogil=True)
def _vertex(line: np.ndarray, i: int) -> tuple[float, float]:
    """How far from `line[i]` the top of a parabola through it and its neighbours lies, and how much higher."""
    if i == 0 or i == len(line) - 1:
        return 0.0, 0.0
    slope, bend = (line[i + 1] - line[i - 1]) / 2, 2 * line[i] - line[i + 1] - line[i - 1]
    return (slope / bend, slope**2 / (2 * bend)) if bend > 0 else (0.0, 0.0)
