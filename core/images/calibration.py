"""One pixel size and one interval, from what a file states and what the user overrides."""

import math

import numpy as np

from core.images.info import ReadOptions
from core.images.stack import Stack

UNEVEN = 0.1  # Of the interval. Cameras jitter by far less.
MOSTLY = 0.8  # Of the steps.


def pixel_size(stack: Stack, options: ReadOptions) -> tuple[float | None, list[str]]:
    """With any assumption made."""
    width, height = stack.pixel_um, stack.pixel_height_um
    if options.pixel_um or not width or not height or math.isclose(width, height, rel_tol=0.01):
        return options.pixel_um or width, []
    return None, [f"The pixels are not square ({width:.4g} × {height:.4g} µm), so results are in pixels alone."]


def interval(stack: Stack, frames: int, options: ReadOptions) -> tuple[float | None, list[str]]:
    """Time stamps say what happened, and so outrank the interval that was asked of the microscope."""
    steps = np.diff(np.asarray(stack.times_s, float))
    if options.interval_s or frames < 2:
        return options.interval_s, []
    if len(steps) != frames - 1 or not steps.any():
        return stack.interval_s, []
    if not (steps > 0).all():
        return stack.interval_s, [f"The time stamps do not rise after frame {np.argmin(steps > 0)}, and were not used."]
    usual = steps[np.abs(steps - np.median(steps)) <= UNEVEN * np.median(steps)]
    # A few pauses, as for adding a drug, must not stretch every sojourn and slow every speed.
    paused = len(usual) >= MOSTLY * len(steps)
    used = float(f"{(usual if paused else steps).mean():.6g}")
    if len(usual) == len(steps):
        return used, []
    return used, [
        f"The frames are unevenly spaced, from {steps.min():.4g} to {steps.max():.4g} s apart (most after frame "
        f"{steps.argmax()}). Times and speeds use the {'usual' if paused else 'mean'} step of {used:.4g} s."
    ]
