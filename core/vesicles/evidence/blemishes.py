"""Voxels and frames that hold no evidence. They become NaN, which every later stage leaves out."""

from dataclasses import dataclass

import cv2
import numpy as np

from core.threads import each_in_parallel, in_parallel
from core.vesicles.evidence.light import dark_frames
from core.vesicles.evidence.moments import temporal_moments
from core.vesicles.evidence.robust import sampled
from core.vesicles.movie import Movie

SAMPLE_STRIDE = 13  # A prime, so that the sample falls on every column.
LEAST_CLIPPED = 5  # This many voxels of a frame at one greatest value, and none just below, are clipped.
HOT_SIGMAS, HOT_VARIANCE_RATIO = 5, 5  # A spot of σ ≥ 0.7 px cannot stand so far above its neighbours.
NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


@dataclass(frozen=True)
class Blemishes:
    """Of one window. Counts are of voxels summed over its frames, but each hot pixel counts once."""

    missing_voxels: int
    saturated_voxels: int
    hot_pixels: int


def read_clean(movie: Movie, frames: range) -> tuple[np.ndarray, np.ndarray, Blemishes]:
    """The frames that are not blank as TZYX float32, their numbers, and what was left out."""
    stack, numbers = np.empty((len(frames), *movie.grid.volume), np.float32), []
    missing = saturated = 0
    for t, cleaned in zip(frames, in_parallel(lambda t: _cleaned(movie.frame(t)), frames), strict=True):
        if cleaned is not None:
            stack[len(numbers)], missing, saturated = cleaned[0], missing + cleaned[1], saturated + cleaned[2]
            numbers.append(t)
    lit = np.flatnonzero(~dark_frames(sampled(stack[: len(numbers)]))) if numbers else np.zeros(0, int)
    for place in np.flatnonzero(lit != np.arange(len(lit))):  # In place: a copy would double the memory.
        stack[place] = stack[lit[place]]
    stack = stack[: len(lit)]
    hot = _hot_pixels(stack)
    each_in_parallel(lambda frame: frame.put(hot, np.nan), stack)
    return stack, np.array(numbers, int)[lit], Blemishes(missing, saturated, len(hot))


def _cleaned(raw: np.ndarray) -> tuple[np.ndarray, int, int] | None:
    """The frame, with how many voxels are missing and how many saturated. None if it is blank."""
    frame = raw.astype(np.float32)
    if raw.dtype.kind == "f":
        frame[np.isinf(frame)] = np.nan
    if not np.fmin.reduce(frame, None) < np.fmax.reduce(frame, None):
        return None
    if not frame.all():
        frame[_padding(frame)] = np.nan
    missing, clipped = np.count_nonzero(np.isnan(frame)), _clipped(frame, raw.dtype)
    frame.put(clipped, np.nan)
    return frame, int(missing), len(clipped)


def _padding(frame: np.ndarray) -> np.ndarray:
    """The zeros that registration or masking left, as against those of a detector that counts photons."""
    zeros, sample = frame == 0, frame.ravel()[::SAMPLE_STRIDE]
    others = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    low, middle = np.percentile(others, (1, 50)) if len(others) else (0, 0)
    counts_photons = low <= np.diff(np.unique(others), prepend=0).min(initial=np.inf) or low < middle / 10
    if counts_photons:  # Then only whole lines of zeros in a frame that is mostly lit are beyond chance.
        lines = zeros.all(axis=1, keepdims=True) | zeros.all(axis=2, keepdims=True)
        zeros = lines & (2 * np.count_nonzero(zeros) < zeros.size)
    # Interpolation has dimmed the voxels beside the padding.
    return np.array([cv2.dilate(plane, np.ones((3, 3), np.uint8)) for plane in zeros.astype(np.uint8)]) > 0


def _clipped(frame: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The flat indices of a pile of voxels at the greatest value. Noise alone thins out towards it."""
    top = np.fmax.reduce(frame, None)
    pile = np.flatnonzero(frame == top)
    if dtype.kind in "iu" and top == np.iinfo(dtype).max:
        return pile
    if len(pile) < LEAST_CLIPPED:
        return pile[:0]
    next_level = frame.max(where=frame < top, initial=-np.inf)
    return pile if len(pile) >= LEAST_CLIPPED + 2 * np.count_nonzero(frame == next_level) else pile[:0]


def _hot_pixels(stack: np.ndarray) -> np.ndarray:
    """The flat indices of voxels that are brighter, or blink more, than optics would let one voxel alone."""

    def hot_in(z: int) -> np.ndarray:
        no_ceiling = np.full(stack.shape[2:], np.inf, np.float32)
        mean, variance = temporal_moments(stack, z, np.zeros(len(stack)), np.ones(len(stack)), no_ceiling)
        mean, variance = np.nan_to_num(mean), np.nan_to_num(variance)
        around = np.maximum(cv2.dilate(variance, NEIGHBOURS), np.median(variance[::3, ::3]))
        top, bottom = cv2.dilate(mean, NEIGHBOURS), cv2.erode(mean, NEIGHBOURS)
        bright = mean - top > HOT_SIGMAS * np.sqrt(around) + (top - bottom)
        return (bright | (variance > HOT_VARIANCE_RATIO * around)) & (around > 0)

    return np.flatnonzero(list(in_parallel(hot_in, range(stack.shape[1]))))
