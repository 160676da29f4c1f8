"""The few results that stay in memory for the report to draw."""

import numpy as np

from core.cells.segmentation import Segmentation
from core.cells.splitters.split import Split

SHOWN_FRAMES = 8  # More would make the page slow to draw and to read.


class Examples:
    """Frames spread evenly over the movie, and the clump that shows the method best."""

    def __init__(self, frames: int) -> None:
        self._wanted = set(np.linspace(0, frames - 1, SHOWN_FRAMES).round().astype(int).tolist())
        self.frames: dict[int, Segmentation] = {}
        self.clump: tuple[int, Split] | None = None

    def offer(self, t: int, found: Segmentation) -> None:
        if t in self._wanted:
            self.frames[t] = found
        for split in found.splits:
            if self.clump is None or _merit(split) > _merit(self.clump[1]):
                self.clump = t, split


def _merit(split: Split) -> tuple[bool, int, int]:
    """Resolved before unresolved, then the fewest cells, then the fewest junctions."""
    return split.resolved, -len(split.cells), -len(split.clump.junctions)
