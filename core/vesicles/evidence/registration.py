"""Moves frames into the first frame's coordinates, in which sites are fixed to the cell."""

import numpy as np

from core.threads import each_in_parallel, in_parallel
from core.vesicles.evidence.drift import estimate_drift, thumbnail
from core.vesicles.evidence.interpolation import cubic_weights, shifted

GLANCE = 12  # Frames of a window that are tried first. If they show no drift, the others are spared.


class Registration:
    """Follows the drift from window to window, through the last frame of each."""

    def __init__(self, frames: int, steady: tuple[float, ...] | None) -> None:
        self._pace = None if steady is None else np.array(steady) / (frames - 1)
        self._anchor: list[np.ndarray] = []
        self._origin = np.zeros(3)

    def register(self, stack: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Move the TZYX stack in place, and return each frame's drift as (z, y, x)."""
        drift = self._measured(stack) if self._pace is None else np.outer(frames, self._pace)
        moved = np.flatnonzero(drift.any(axis=1))
        each_in_parallel(lambda t: np.copyto(stack[t], shifted(stack[t], drift[t])), moved)
        return drift

    def _measured(self, stack: np.ndarray) -> np.ndarray:
        few = np.unique(np.linspace(0, len(stack) - 1, GLANCE).astype(int))
        thumbnails = self._anchor + list(in_parallel(lambda t: thumbnail(stack[t]), few))
        drift = np.tile(self._origin, (len(stack), 1))
        if estimate_drift(thumbnails).any():
            thumbnails = self._anchor + list(in_parallel(thumbnail, stack))
            drift += estimate_drift(thumbnails)[len(self._anchor) :]
        self._anchor, self._origin = thumbnails[-1:], drift[-1]
        return drift


def kept_noise(drift: np.ndarray) -> float:
    """The share of a voxel's variance that interpolation leaves, on average."""
    return float(np.mean([np.prod([np.sum(cubic_weights(shift) ** 2) for shift in row]) for row in drift]))
