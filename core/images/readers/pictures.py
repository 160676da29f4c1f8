"""PNG and JPEG, through imagecodecs, which keeps all 16 bits of a colour PNG."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import imagecodecs
import numpy as np

from core.errors import UnusableError
from core.images.stack import Stack


def read_png(path: Path, _: ExitStack) -> list[Stack]:
    content = path.read_bytes()
    if b"IEND" not in content:
        raise UnusableError(f"{path.name} is truncated: it ends before its last row. Copy it again.")
    return [_stack("PNG", content, imagecodecs.png_decode)]


def read_jpeg(path: Path, _: ExitStack) -> list[Stack]:
    content = path.read_bytes()
    last_scan, end = content.rfind(b"\xff\xda"), content.rfind(b"\xff\xd9")
    if end < last_scan:  # The decoder would fill the missing rows with grey.
        raise UnusableError(f"{path.name} is truncated: it ends before its last row. Copy it again.")
    return [_stack("JPEG", content, imagecodecs.jpeg8_decode)]


def _stack(name: str, content: bytes, decode: Callable[[bytes], np.ndarray]) -> Stack:
    pixels = decode(content)
    alpha = pixels.ndim == 3 and pixels.shape[2] in (2, 4)
    return Stack(name, "YXS"[: pixels.ndim], pixels.shape, pixels.dtype, 0, lambda _: pixels, alpha=alpha)
