"""A plane as a PNG to look at."""

import imagecodecs
import numpy as np

from core.errors import UnusableError
from core.images.image import Image


def contrast_limits(plane: np.ndarray) -> tuple[float, float]:
    """The levels to show as black and white, which a few extreme pixels cannot spoil."""
    plane = plane[:: len(plane) // 1024 + 1]
    finite = plane[np.isfinite(plane)].astype(np.float32)
    low, high = np.percentile(finite, (0.5, 99.8)) if finite.size else (0, 1)
    return float(low), float(high if high > low else finite.max(initial=low + 1))


def grey_plane(image: Image, t: int = 0, z: int = 0, c: int = 0) -> np.ndarray:
    sizes = image.info.sizes
    for axis, index, length in (("t", t, sizes.T), ("z", z, sizes.Z), ("c", c, sizes.C)):
        if not 0 <= index < length:
            raise UnusableError(f"The image has no plane at {axis}={index}: choose from 0 to {length - 1}.")
    plane = image.plane(t, z, c).astype(np.float32)
    low, high = contrast_limits(plane)
    grey = np.nan_to_num((plane - low) * (255 / (high - low))).clip(0, 255)
    return np.ascontiguousarray(grey, np.uint8)


def preview_png(image: Image, t: int = 0, z: int = 0, c: int = 0) -> bytes:
    return bytes(imagecodecs.png_encode(grey_plane(image, t, z, c), level=1))
