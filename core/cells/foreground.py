"""Nuclei and cell bodies: low-pass filter, hysteresis threshold, opening (section 3 of the paper)."""

import cv2
import numpy as np

from core.cells.frame import Detection, Frame

GAUSSIAN_SIZE = 5  # px, as printed.
GAUSSIAN_SIGMA = 1.0  # px. Not printed: the widest that 5×5 holds to two standard deviations.
OPENING_RADIUS = 3  # px, as printed.
OTSU_BINS = 256  # As in MATLAB's multithresh.
# Otsu's method divides even pure noise. The two levels therefore stay at least this many standard deviations
# of pixel noise above the darkest class, which is about 2 and 6 of the filtered noise above its mean.
NOISE_FLOORS = (1.0, 2.0)


def detect(frame: Frame) -> Detection:
    """Both channels are segmented in the same way."""
    return Detection(components(segment(frame.nuclei)), segment(frame.cells))


def segment(plane: np.ndarray) -> np.ndarray:
    """The bright objects of a float32 YX plane, as a boolean mask."""
    smooth = cv2.GaussianBlur(plane, (GAUSSIAN_SIZE, GAUSSIAN_SIZE), GAUSSIAN_SIGMA)
    low, high = hysteresis_levels(smooth, noise=float((plane - smooth).std()))
    return opened(filled(hysteresis(smooth, low, high)), OPENING_RADIUS)


def hysteresis_levels(smooth: np.ndarray, noise: float) -> tuple[float, float]:
    """The thresholds of a three-class Otsu, kept clear of the noise."""
    darkest, brightest = float(smooth.min()), float(smooth.max())
    if darkest == brightest:
        return brightest, brightest
    step = (brightest - darkest) / OTSU_BINS
    bins = np.minimum((smooth - darkest) / step, OTSU_BINS - 1).astype(np.uint8)
    counts = np.bincount(bins.ravel(), minlength=OTSU_BINS)
    first, second = three_class_otsu(counts)
    background = darkest + step * float(np.average(np.arange(first + 1) + 0.5, weights=counts[: first + 1]))
    low = max(darkest + step * (first + 1), background + NOISE_FLOORS[0] * noise)
    high = max(darkest + step * (second + 1), background + NOISE_FLOORS[1] * noise)
    return low, high


def three_class_otsu(counts: np.ndarray) -> tuple[int, int]:
    """The last bins of the dark and the middle class, such that the variance between classes is greatest."""
    weight, moment = np.cumsum(counts, dtype=float), np.cumsum(counts * np.arange(len(counts)), dtype=float)
    dark = moment**2 / np.maximum(weight, 1)
    bright = (moment[-1] - moment) ** 2 / np.maximum(weight[-1] - weight, 1)
    middle = (moment - moment[:, None]) ** 2 / np.maximum(weight - weight[:, None], 1)
    between = np.triu(dark[:, None] + middle + bright, 1)
    first, second = divmod(int(between.argmax()), len(counts))
    return first, second


def hysteresis(plane: np.ndarray, low: float, high: float) -> np.ndarray:
    """The regions above `low` that somewhere rise above `high`."""
    regions = components(plane > low)
    kept = np.zeros(regions.max() + 1, bool)
    kept[regions[plane > high]] = True
    kept[0] = False
    return kept.take(regions)


def filled(mask: np.ndarray) -> np.ndarray:
    """`mask` with its holes filled: microtubules often ring a dark cell body."""
    outside = np.pad(mask, 1).astype(np.uint8)
    cv2.floodFill(outside, None, (0, 0), (2,))
    return outside[1:-1, 1:-1] != 2


def opened(mask: np.ndarray, radius: int) -> np.ndarray:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disk = (y**2 + x**2 <= radius**2).astype(np.uint8)
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disk) > 0


def components(mask: np.ndarray) -> np.ndarray:
    """Labels, from 1, of the 8-connected regions."""
    return cv2.connectedComponents(mask.astype(np.uint8), connectivity=8)[1]
