"""The one door for every input."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from core.errors import UnusableError
from core.images.axes import arrange
from core.images.image import Image
from core.images.info import ReadOptions
from core.images.readers.pictures import read_jpeg, read_png
from core.images.readers.tiff import read_tiff
from core.images.stack import Stack

READERS = {b"II": read_tiff, b"MM": read_tiff, b"\x89PNG": read_png, b"\xff\xd8": read_jpeg}


@contextmanager
def open_image(paths: Sequence[Path], options: ReadOptions | None = None) -> Iterator[Image]:
    """One file, or several as the frames of one movie."""
    options = options or ReadOptions()
    with ExitStack() as resources:
        yield _open_file(paths[0], options, resources) if len(paths) == 1 else _open_frames(paths, options)


def _open_file(path: Path, options: ReadOptions, resources: ExitStack) -> Image:
    with _blaming(path):
        stack = _only_series(path, resources)
    image = arrange(stack, options)

    def plane(t: int, z: int, c: int) -> np.ndarray:
        with _blaming(path):
            return image.plane(t, z, c)

    return replace(image, plane=plane)


def _only_series(path: Path, resources: ExitStack) -> Stack:
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise UnusableError(f"{path.name} is empty. Copy it again.")
    reader = next((reader for magic, reader in READERS.items() if start.startswith(magic)), None)
    if reader is None:
        raise UnusableError(f"{path.name} is not an image in a known format: TIFF, PNG or JPEG.")
    stacks = reader(path, resources)
    if len(stacks) > 1:
        raise UnusableError(f"{path.name} holds {len(stacks)} series. Save the one to analyse by itself.")
    return stacks[0]


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Readers raise errors of every kind on a damaged file."""
    try:
        yield
    except (UnusableError, MemoryError):
        raise
    except OSError as error:
        raise UnusableError(f"Cannot read {path.name}: {error.strerror or error}.") from error
    except Exception as error:
        raise UnusableError(f"{path.name} is damaged or incomplete: {error}. Copy it again.") from error


def _open_frames(paths: Sequence[Path], options: ReadOptions) -> Image:
    ordered = sorted(
        paths, key=lambda p: [int(s) if s.isdecimal() else s for s in re.split(r"(\d+)", p.name)]
    )
    infos = []
    for path in ordered:
        with open_image([path], options) as image:
            infos.append(image.info)
        if image.info.sizes.T > 1:
            raise UnusableError(
                f"{path.name} is a movie by itself. Give one movie or, if each file is a z-stack, set axes."
            )
        if (image.info.sizes, image.info.dtype) != (infos[0].sizes, infos[0].dtype):
            raise UnusableError(f"{path.name} differs from {ordered[0].name} in size or type.")
    sizes = infos[0].sizes

    @lru_cache(maxsize=4)
    def frame(t: int) -> list[np.ndarray]:
        with open_image([ordered[t]], options) as image:
            return [image.volume(0, c) for c in range(sizes.C)]

    note = f"The {len(ordered)} files are frames, in the order of their names from {ordered[0].name}."
    changes = {"sizes": sizes.model_copy(update={"T": len(ordered)}), "assumptions": [note]}
    return Image(infos[0].model_copy(update=changes), lambda t, z, c: frame(t)[c][z])
