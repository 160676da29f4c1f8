"""What a reader hands over: one series of a file, with its axes as they are stored."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

UNNAMED = "Q"


@dataclass(frozen=True)
class Stack:
    """`axes` has letters of TZCYX, S for the samples of a colour pixel, and any other for an unnamed axis.

    `read(index)` takes an index into the first `indexed` axes and returns the block of all the others.
    """

    format: str
    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype
    indexed: int
    read: Callable[[tuple[int, ...]], np.ndarray]
    pixel_um: float | None = None
    z_step_um: float | None = None
    interval_s: float | None = None
    channels: list[str] = field(default_factory=list)
    alpha: bool = False
    """Whether the last sample is transparency, which is no channel."""
    assumptions: list[str] = field(default_factory=list)
