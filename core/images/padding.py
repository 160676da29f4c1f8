"""The zeros that registration or masking leaves, as against those of a detector that counts photons."""

import cv2
import numpy as np

SAMPLE_STRIDE = 13  # A prime, so that the sample falls on every column.


def padding(volume: np.ndarray) -> np.ndarray:
    """Of a ZYX volume, with the pixels beside them, which interpolation has dimmed."""
    zeros, sample = volume == 0, volume.ravel()[::SAMPLE_STRIDE]
    others = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    low, middle = np.percentile(others, (5, 50)) if len(others) else (0, 0)
    counts_photons = low <= 2 * np.diff(np.unique(others), prepend=0).min(initial=np.inf) or low < middle / 10
    if counts_photons:  # Then only whole lines of zeros in a frame that is mostly lit are beyond chance.
        lines = zeros.all(axis=1, keepdims=True) | zeros.all(axis=2, keepdims=True)
        zeros = lines & (2 * np.count_nonzero(zeros) < zeros.size)
    return np.array([cv2.dilate(plane, np.ones((3, 3), np.uint8)) for plane in zeros.astype(np.uint8)]) > 0
