"""A set of pixels that costs memory for its bounding box alone."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage


@dataclass(frozen=True)
class Patch:
    """`mask` is boolean, and its first pixel lies at (`top`, `left`) of the frame."""

    top: int
    left: int
    mask: np.ndarray

    @property
    def box(self) -> tuple[slice, slice]:
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def origin(self) -> np.ndarray:
        return np.array([self.top, self.left])

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def centre(self) -> np.ndarray:
        """The centroid in the frame, as (y, x)."""
        moments = cv2.moments(self.mask.astype(np.uint8))
        return self.origin + np.array([moments["m01"], moments["m10"]]) / moments["m00"]

    def under(self, plane: np.ndarray) -> np.ndarray:
        """The values of a whole frame's `plane` at these pixels."""
        return plane[self.box][self.mask]

    def part(self, mask: np.ndarray) -> "Patch":
        """The pixels of `mask`, which has this patch's box and is not empty, in a box of their own."""
        rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
        tight = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return Patch(self.top + int(rows[0]), self.left + int(columns[0]), tight)

    def parts(self) -> list["Patch"]:
        """The 8-connected ones."""
        count, labels = cv2.connectedComponents(self.mask.astype(np.uint8))
        return [self] if count == 2 else list(patches_of(labels, self.top, self.left).values())

    def union(self, other: "Patch") -> "Patch":
        if not other.mask.any():
            return self
        origin = np.minimum(self.origin, other.origin)
        mask = np.zeros(np.maximum(self.origin + self.mask.shape, other.origin + other.mask.shape) - origin, bool)
        for patch in (self, other):
            top, left = patch.origin - origin
            mask[Patch(top, left, patch.mask).box] |= patch.mask
        return Patch(int(origin[0]), int(origin[1]), mask).part(mask)

    def holds(self, point: np.ndarray) -> bool:
        at = np.rint(point).astype(int) - self.origin
        return bool((at >= 0).all() and (at < self.mask.shape).all() and self.mask[tuple(at)])

    def touches_border(self, shape: tuple[int, ...]) -> bool:
        return any(side.start == 0 or side.stop == length for side, length in zip(self.box, shape, strict=True))

    def whole(self, shape: tuple[int, ...]) -> np.ndarray:
        """As a mask of the whole frame."""
        mask = np.zeros(shape, bool)
        mask[self.box] = self.mask
        return mask


class Seed(Patch):
    """Stands for a nucleus that is not seen: out of view, too dim, or merged with another."""

    @classmethod
    def near(cls, point: np.ndarray, region: Patch, radius: float) -> "Seed":
        """The pixels of `region` within half a radius of its nearest to `point`."""
        points = np.argwhere(region.mask)
        nearest, reach = points[((points + region.origin - point) ** 2).sum(axis=1).argmin()], int(radius / 2)
        disk = cv2.circle(np.zeros(region.mask.shape, np.uint8), nearest[::-1].tolist(), reach, (1,), -1)
        part = region.part(region.mask & (disk > 0))
        return cls(part.top, part.left, part.mask)


def patches_of(labels: np.ndarray, top: int = 0, left: int = 0) -> dict[int, Patch]:
    """The patch of each positive label in an image whose first pixel lies at (`top`, `left`)."""
    return {
        label: Patch(top + box[0].start, left + box[1].start, labels[box] == label)
        for label, box in enumerate(ndimage.find_objects(labels), 1)
        if box is not None
    }


def intersection(first: Patch, second: Patch) -> int:
    """The number of pixels in both."""
    top, left = max(first.top, second.top), max(first.left, second.left)
    a, b = (patch.mask[top - patch.top :, left - patch.left :] for patch in (first, second))
    height, width = min(a.shape[0], b.shape[0]), min(a.shape[1], b.shape[1])
    return int(np.count_nonzero(a[:height, :width] & b[:height, :width]))
