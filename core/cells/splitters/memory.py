"""A cell's shape from when it was alone, fitted to the part of its outline that a clump leaves in view."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from core.cells.patch import Patch

TURNS = np.radians(np.arange(-75, 76, 15))
STIFFNESS = 0.2  # How far an entry of the affine map may stray from a turn, as a σ.
OUTLIER = 0.25  # nucleus radii by which a point may miss and still count
SHARPEST = (
    0.06  # nucleus radii: the least doubt about a remembered outline. It grows with misfit and with age.
)
AGEING = 0.01  # nucleus radii a frame
TRUST = 8.0  # The most that a memory says about a pixel, in nats.
POINTS = 100


@dataclass(frozen=True)
class Memory:
    """The cell's `body` and the (y, x) of its `nucleus`, `age` frames before or after."""

    body: Patch
    nucleus: np.ndarray
    age: int


def remembered(
    memories: Sequence[Memory], clump: np.ndarray, exposed: np.ndarray, nucleus: np.ndarray, radius: float
) -> np.ndarray | float:
    """The log odds that each pixel of a crop is the cell's. `exposed` are those that are its alone."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    rim = clump & ~cv2.erode(clump.astype(np.uint8), cross).view(bool)
    # A cell with next to no outline of its own is fitted to the clump's, whose far points the fit ignores.
    points = np.argwhere(rim & exposed if (rim & exposed).sum() >= radius else rim)
    if not memories or len(points) < radius:
        return 0.0
    points = points[:: -(-len(points) // POINTS)] - nucleus
    depths, doubts = zip(
        *(_fitted(memory, points, nucleus, clump.shape, radius) for memory in memories), strict=True
    )
    weights = np.array(doubts) ** -2.0
    return TRUST * np.tanh(np.average(depths, axis=0, weights=weights) * np.sqrt(weights.sum()) / TRUST)


def _fitted(
    memory: Memory, points: np.ndarray, nucleus: np.ndarray, shape: tuple[int, ...], radius: float
) -> tuple[np.ndarray, float]:
    """How far inside the fitted shape each pixel lies, and the doubt about that, in pixels."""
    margin = round(2 * radius)
    mask = np.pad(memory.body.mask, margin).view(np.uint8)
    inside, outside = (cv2.distanceTransform(m, cv2.DIST_L2, 5) for m in (mask, 1 - mask))
    depth, then = cv2.GaussianBlur(inside - outside, (3, 3), 0), memory.nucleus - memory.body.origin + margin
    warp, misfit = _warp(depth, np.column_stack([points, np.ones(len(points))]), then, radius)
    warp[:, 2] -= warp[:, :2] @ nucleus
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(
        depth, warp[::-1][:, [1, 0, 2]], shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return moved, misfit + radius * (SHARPEST + AGEING * memory.age)


def _warp(depth: np.ndarray, points: np.ndarray, then: np.ndarray, radius: float) -> tuple[np.ndarray, float]:
    """The 2×3 map that lays the rows (y, x, 1) of `points` on the old outline, and their mean misfit."""

    def misses(places: np.ndarray) -> np.ndarray:  # An outline's own pixels lie half a step inside it.
        return ndimage.map_coordinates(depth, places, order=1, mode="nearest") - 0.5

    turns = np.array([[[np.cos(a), -np.sin(a), then[0]], [np.sin(a), np.cos(a), then[1]]] for a in TURNS])
    losses = np.log1p((misses(np.moveaxis(turns @ points.T, 1, 0)) / (OUTLIER * radius)) ** 2).mean(axis=1)
    start = warp = turns[np.argmin(losses + 0.1 * TURNS**2)]
    # Neighbouring points err together, so all of them weigh as a dozen would.
    pull = (
        np.diag(np.tile([STIFFNESS**-2, STIFFNESS**-2, (0.4 * radius) ** -2], 2))
        * len(points)
        / 12
        * (0.15 * radius) ** 2
    )
    for _ in range(5):
        places = warp @ points.T
        miss, down, right = misses(
            np.stack([places, places + np.c_[[0.5, 0]], places + np.c_[[0, 0.5]]], axis=1)
        )
        slopes = 2 * np.hstack([(down - miss)[:, None] * points, (right - miss)[:, None] * points])
        weighted = slopes.T / (1 + (miss / (OUTLIER * radius)) ** 2)
        warp = warp - np.linalg.solve(
            weighted @ slopes + pull, weighted @ miss + pull @ (warp - start).ravel()
        ).reshape(2, 3)
    return warp, float(np.abs(misses(warp @ points.T)).mean())
