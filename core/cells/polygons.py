"""A set of pixels as polygons along their edges, so that the polygons' area is the number of pixels."""

import cv2
import numpy as np

from core.cells.patch import Patch


def polygons_of(patch: Patch) -> list[list[np.ndarray]]:
    """For each part, its outer ring and then its holes: N×2 corners (x, y) in the frame, the first not repeated.

    Pixels that meet only at a corner are different parts. So no ring touches itself, which GIS libraries forbid.
    """
    count, parts = cv2.connectedComponents(patch.mask.astype(np.uint8), connectivity=4)
    return [[ring + patch.origin[::-1] for ring in _rings(parts == part)] for part in range(1, count)]


def _rings(mask: np.ndarray) -> list[np.ndarray]:
    """OpenCV traces pixel centres. At twice the size, each of those lies next to one corner of the pixel."""
    doubled = mask.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, nesting = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contours[n][:, 0] + 1) // 2 for n in np.argsort(nesting[0, :, 3], kind="stable")]
    return [ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings]
