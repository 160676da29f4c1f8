"""Planes to look at."""

import imagecodecs
import numpy as np

from core.images.image import Image


def contrast_limits(plane: np.ndarray) -> tuple[float, float]:
    """The levels to show as black and white, which a few extreme pixels cannot spoil."""
    plane = plane[:: len(plane) // 1024 + 1]
    finite = plane[np.isfinite(plane)].astype(np.float32)
    low, high = np.percentile(finite, (0.5, 99.8)) if finite.size else (0, 1)
    return float(low), float(high if high > low else finite.max(initial=low + 1))


def grey_plane(image: Image, t: int = 0, z: int = 0, c: int = 0) -> np.ndarray:
    image.info.check_plane(t, z, c)
    plane = image.plane(t, z, c).astype(np.float32)
    low, high = contrast_limits(plane)
    grey = np.nan_to_num((plane - low) * (255 / (high - low))).clip(0, 255)
    return np.ascontiguousarray(grey, np.uint8)


def preview_png(image: Image, t: int = 0, z: int = 0, c: int = 0) -> bytes:
    return bytes(imagecodecs.png_encode(grey_plane(image, t, z, c), level=1))


def raw_planes(image: Image, t: int, z: int | None, channels: list[int], step: int) -> np.ndarray:
    """CYX, of every `step`th pixel. Without `z`, the greatest along depth. Wide types become float32."""
    for c in channels:
        image.info.check_plane(t, z or 0, c)
    planes = np.array(
        [(image.projection(t, c) if z is None else image.plane(t, z, c))[::step, ::step] for c in channels]
    )
    return planes if planes.dtype.itemsize <= 2 else planes.astype(np.float32)
