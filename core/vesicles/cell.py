"""The part of the image that rates refer to."""

import cv2
import numpy as np

from core.vesicles.evidence.robust import sampled
from core.vesicles.imaging import Imaging
from core.vesicles.movie import Movie

FEWEST_PASSAGES = 50  # With fewer, a dark area may lack traffic by chance.
EMPTY = 0.05  # Outside the cell, passages are at most this dense compared with inside.


def cell_region(movie: Movie, imaging: Imaging, passages: np.ndarray) -> np.ndarray:
    """The user's mask; or else all but a dark class of the still image, if that has next to no traffic."""
    if movie.region is not None or len(passages) < FEWEST_PASSAGES:
        return movie.whole_region()
    still = np.array([cv2.blur(plane, (3, 3)) for plane in imaging.still])
    levels = sampled(still)
    levels = levels.clip(np.percentile(levels, 5))
    darkest, noise = levels.min(), float(np.sqrt(imaging.camera.variance(np.median(levels))))
    for _ in range(2):  # The first threshold may only part the Golgi from the rest.
        threshold = np.exp(_otsu(np.log(levels - darkest + noise))) + darkest - noise
        cell = still > threshold
        inside = movie.grid.touching(cell)
        share, traffic = inside.mean(), inside[passages["site"]].mean()
        if (1 - traffic) * share < EMPTY * traffic * (1 - share):
            return cell
        levels = levels[levels <= max(threshold, darkest)]
    return movie.whole_region()


def _otsu(values: np.ndarray) -> float:
    step = np.ptp(values) / 255 or 1
    level = cv2.threshold(((values - values.min()) / step).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)[0]
    return float(values.min() + step * (level + 1))
