"""A lazy TZCYX image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from core.images.info import ImageInfo, Sizes


@dataclass(frozen=True)
class Image:
    """`plane(t, z, c)` reads one YX plane in native byte order. Any thread may call it; none may write to it."""

    info: ImageInfo
    plane: Callable[[int, int, int], np.ndarray]

    def volume(self, t: int, c: int = 0) -> np.ndarray:
        """One channel of one frame, as ZYX."""
        return np.stack([self.plane(t, z, c) for z in range(self.info.sizes.Z)])

    def projection(self, t: int, c: int) -> np.ndarray:
        """The greatest value along Z. NaN gives way to any number."""
        return reduce(np.fmax, (self.plane(t, z, c) for z in range(self.info.sizes.Z)))

    @classmethod
    def of(cls, pixels: np.ndarray, **calibration: float | None) -> "Image":
        """An image over a TZCYX array."""
        sizes = Sizes(**dict(zip("TZCYX", pixels.shape, strict=True)))
        channels = [str(c) for c in range(sizes.C)]
        known = {"format": "array", "sizes": sizes, "dtype": pixels.dtype.name, "channels": channels}
        return cls(ImageInfo.model_validate(known | calibration), lambda t, z, c: pixels[t, z, c])
