"""Between masks and the ordered points of their boundaries, which are N×2 arrays of (y, x)."""

import cv2
import numpy as np


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """The outer boundary of each connected part, through the centres of its pixels."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [contour[:, 0, ::-1].astype(int) for contour in contours]


def trace(mask: np.ndarray) -> np.ndarray:
    """The boundary of a connected mask, in standard order."""
    boundary = max(outlines(mask), key=len)
    return boundary[standard_order(boundary)]


def standard_order(boundary: np.ndarray) -> np.ndarray:
    """The indices that run clockwise on screen from the leftmost of the top points."""
    order = np.arange(len(boundary))
    if signed_area(boundary) < 0:
        order = order[::-1]
    points = boundary[order]
    following = np.roll(points, -1, axis=0)  # A thin part passes through one pixel twice.
    start = np.lexsort((following[:, 1], following[:, 0], points[:, 1], points[:, 0]))[0]
    return np.roll(order, -start)


def signed_area(boundary: np.ndarray) -> float:
    """Positive if the boundary runs clockwise on screen."""
    return -cv2.contourArea(boundary.astype(np.float32), oriented=True)


def arc(boundary: np.ndarray, first: int, last: int) -> np.ndarray:
    """The points from `first` forwards to `last`, both included."""
    return boundary[(first + np.arange((last - first) % len(boundary) + 1)) % len(boundary)]


def enclosed(polygon: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mask of the pixels in or on a polygon."""
    canvas = np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, [np.rint(polygon[:, ::-1]).astype(np.int32)], (1,))
    return canvas > 0
