"""The part of the image that rates refer to."""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from core.vesicles.evidence.robust import sampled
from core.vesicles.imaging import Imaging
from core.vesicles.movie import Movie

FEWEST_PASSAGES = 50  # With fewer, a dark area may lack traffic by chance.
EMPTY = 0.05  # Outside the cell, passages are at most this dense compared with inside.


def cell_region(movie: Movie, imaging: Imaging, passages: np.ndarray) -> np.ndarray:
    """The user's mask; or else all but a dark class of the still image, if that has next to no traffic."""
    if movie.region is not None or len(passages) < FEWEST_PASSAGES:
        return movie.whole_region()
    still = ndimage.uniform_filter(imaging.still, (1, 3, 3))
    levels = sampled(still)
    levels = levels.clip(np.percentile(levels, 5))
    darkest, noise = levels.min(), float(np.sqrt(imaging.camera.variance(np.median(levels))))
    for _ in range(2):  # The first threshold may only part the Golgi from the rest.
        threshold = np.exp(threshold_otsu(np.log(levels - darkest + noise))) + darkest - noise
        cell = still > threshold
        inside = movie.grid.touching(cell)
        share, traffic = inside.mean(), inside[passages["site"]].mean()
        if (1 - traffic) * share < EMPTY * traffic * (1 - share):
            return cell
        levels = levels[levels <= max(threshold, darkest)]
    return movie.whole_region()
