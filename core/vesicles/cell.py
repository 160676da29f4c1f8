"""The part of the image that rates refer to."""

import cv2
import numpy as np

from core.vesicles.evidence.robust import sampled
from core.vesicles.imaging import Imaging
from core.vesicles.movie import Movie

FEWEST_PASSAGES = 50  # With fewer, a dark area may lack traffic by chance.
GLASS_PERCENTILES = (50, 25, 10, 3)  # Where the level of empty glass may lie, tried in turn.
LEAST_CONTRAST = 2  # σ of a frame's noise. Shading and the faint trails of vesicles stay below it.
MOST_TRAFFIC = 0.9
EMPTY = 0.05  # Outside the cell, passages are at most this dense compared with inside.


def cell_region(movie: Movie, imaging: Imaging, passages: np.ndarray) -> np.ndarray:
    """The user's mask; or else what is clearly brighter than a dark rest that has next to no traffic."""
    if movie.region is not None or len(passages) < FEWEST_PASSAGES:
        return movie.whole_region()
    still = np.array([cv2.blur(plane, (3, 3)) for plane in imaging.still])
    for glass in np.percentile(sampled(still), GLASS_PERCENTILES):
        cell = still > glass + LEAST_CONTRAST * np.sqrt(imaging.camera.variance(glass))
        inside = movie.grid.touching(cell)
        share, traffic = inside.mean(), inside[passages["site"]].mean()
        if (1 - traffic) * share < EMPTY * traffic * (1 - share) and traffic > MOST_TRAFFIC:
            return cell
    return movie.whole_region()
