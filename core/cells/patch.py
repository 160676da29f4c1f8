"""A set of pixels that costs memory for its bounding box alone."""

from dataclasses import dataclass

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

    @property
    def centre(self) -> np.ndarray:
        """The centroid in the frame, as (y, x)."""
        return self.origin + [along.mean() for along in np.nonzero(self.mask)]

    def under(self, plane: np.ndarray) -> np.ndarray:
        """The values of a whole frame's `plane` at these pixels."""
        return plane[self.box][self.mask]

    def part(self, mask: np.ndarray) -> "Patch":
        """The pixels of `mask`, which has this patch's box and is not empty, in a box of their own."""
        rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
        tight = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return Patch(self.top + int(rows[0]), self.left + int(columns[0]), tight)

    def whole(self, shape: tuple[int, ...]) -> np.ndarray:
        """As a mask of the whole frame."""
        mask = np.zeros(shape, bool)
        mask[self.box] = self.mask
        return mask


def patches_of(labels: np.ndarray, top: int = 0, left: int = 0) -> dict[int, Patch]:
    """The patch of each positive label in an image whose first pixel lies at (`top`, `left`)."""
    return {
        label: Patch(top + box[0].start, left + box[1].start, labels[box] == label)
        for label, box in enumerate(ndimage.find_objects(labels), 1)
        if box is not None
    }
