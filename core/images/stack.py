"""What a reader hands over: one series of a file, with its axes as they are stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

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
    name: str = ""
    pixel_um: float | None = None
    pixel_height_um: float | None = None
    z_step_um: float | None = None
    interval_s: float | None = None
    times_s: Sequence[float] = ()
    channels: list[str] = field(default_factory=list)
    alpha: bool = False
    """Whether the last sample is transparency, which is no channel."""
    assumptions: list[str] = field(default_factory=list)
    files: tuple[str, ...] = ()
    """The names of all the files that hold it, if they are several."""

    def __str__(self) -> str:
        sizes = ", ".join(f"{axis}={n}" for axis, n in zip(self.axes, self.shape, strict=True) if n > 1)
        return f"{self.name} ({sizes})" if self.name else sizes

    def series_along(self, axis: str) -> list["Stack"]:
        """One for each place on an indexed axis, such as stage positions."""
        if axis not in self.axes:
            return [self]
        at = self.axes.index(axis)
        rest = replace(
            self,
            axes=self.axes.replace(axis, ""),
            shape=self.shape[:at] + self.shape[at + 1 :],
            indexed=self.indexed - 1,
        )

        def one(place: int) -> "Stack":
            name = f"{self.name} position {place}".strip()
            return replace(rest, name=name, read=lambda index: self.read((*index[:at], place, *index[at:])))

        return [one(place) for place in range(self.shape[at])]
