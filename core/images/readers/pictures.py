"""PNG and JPEG, through imagecodecs, which keeps all 16 bits of a colour PNG."""

import io
import math
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ImageFile, JpegImagePlugin, PngImagePlugin

from core.errors import UnusableError
from core.images.damage import truncated
from core.images.limits import Limits
from core.images.stack import Stack


def read_png(path: Path, _: ExitStack, limits: Limits) -> list[Stack]:
    content = path.read_bytes()
    if b"IEND" not in content:
        raise truncated(path)
    header = _header(PngImagePlugin.PngImageFile, content, path, limits)
    if getattr(header, "n_frames", 1) > 1:
        raise UnusableError(f"{path.name} is an animated PNG. Save its frames as a TIFF, or as a file each.")
    return [_stack("PNG", content, imagecodecs.png_decode, [])]


def read_jpeg(path: Path, _: ExitStack, limits: Limits) -> list[Stack]:
    content = path.read_bytes()
    if content.rfind(b"\xff\xd9") < content.rfind(b"\xff\xda"):  # The decoder would fill the missing rows with grey.
        raise truncated(path)
    _header(JpegImagePlugin.JpegImageFile, content, path, limits)
    return [_stack("JPEG", content, imagecodecs.jpeg8_decode, ["JPEG has changed the intensities, and the noise."])]


def _header(kind: type[ImageFile.ImageFile], content: bytes, path: Path, limits: Limits) -> ImageFile.ImageFile:
    """imagecodecs cannot tell a size without decoding, which is too late."""
    header = kind(io.BytesIO(content))
    limits.check("max_plane_pixels", math.prod(header.size), f"The number of pixels in {path.name}")
    return header


def _stack(name: str, content: bytes, decode: Callable[[bytes], np.ndarray], notes: list[str]) -> Stack:
    pixels = decode(content)
    alpha, axes = pixels.ndim == 3 and pixels.shape[2] in (2, 4), "YXS"[: pixels.ndim]
    return Stack(name, axes, pixels.shape, pixels.dtype, 0, lambda _: pixels, alpha=alpha, assumptions=notes)
