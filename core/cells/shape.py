"""The shape of a cell, in pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from core.cells.boundary import outlines
from core.cells.concavities import count_corners

# Kulpa's factor: a chain of 8-connected steps is this much too long, averaged over directions.
CHAIN_CORRECTION = np.pi * (1 + np.sqrt(2)) / 8
PIXEL_VARIANCE = 1 / 12  # Of a unit square about its centre; it gives even one pixel a width.
PIXEL_CORNERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])


class Shape(NamedTuple):
    """The axes are the full lengths of the ellipse with the same moments. `orientation` is in degrees."""

    perimeter: float
    major_axis: float
    minor_axis: float
    orientation: float
    solidity: float
    corners: int


def shape_of(mask: np.ndarray) -> Shape:
    parts = outlines(mask)
    # An outline runs through pixel centres, half a pixel inside the edge, which shortens it by π.
    perimeter = sum(CHAIN_CORRECTION * cv2.arcLength(part.astype(np.int32), True) + np.pi for part in parts)
    corners = (cv2.convexHull(np.vstack(parts).astype(np.int32)) + PIXEL_CORNERS).reshape(-1, 2).astype(np.int32)
    moments = cv2.moments(mask.astype(np.uint8))
    xx, yy, xy = (moments[name] / moments["m00"] for name in ("mu20", "mu02", "mu11"))
    mean, spread = (xx + yy) / 2 + PIXEL_VARIANCE, np.hypot((xx - yy) / 2, xy)
    return Shape(
        perimeter=float(perimeter),
        major_axis=4 * np.sqrt(mean + spread),
        minor_axis=4 * np.sqrt(mean - spread),
        orientation=np.degrees(np.arctan2(-2 * xy, xx - yy) / 2),
        solidity=moments["m00"] / cv2.contourArea(cv2.convexHull(corners)),
        corners=count_corners(max(parts, key=len)),
    )
