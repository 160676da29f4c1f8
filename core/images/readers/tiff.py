"""TIFF in its many forms, through tifffile."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from core.errors import UnusableError
from core.images.readers.tiff_metadata import described
from core.images.stack import UNNAMED, Stack

# tifffile logs damage and carries on. We look for the same damage, and refuse.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def read_tiff(path: Path, resources: ExitStack) -> list[Stack]:
    tiff = resources.enter_context(tifffile.TiffFile(path, _multifile=False))
    tiff.filehandle.set_lock(True)
    _check_whole(tiff, path)
    series = tiff.series
    stacks = [described(_stack(one, path), tiff, number) for number, one in enumerate(series)]
    appended = len(stacks) > 1 and not tiff.is_ome and len({(s.shape, s.dtype) for s in stacks}) == 1
    return [_joined(stacks)] if appended else stacks


def _check_whole(tiff: tifffile.TiffFile, path: Path) -> None:
    """Refuse a copy that was cut short, of which tifffile would return the start."""
    if not tiff.pages:
        raise _truncated(path)
    handle, layout = tiff.filehandle, tiff.tiff
    handle.seek(tiff.pages.next_page_offset or 0)
    if handle.read(layout.offsetsize) != bytes(layout.offsetsize):  # The last page points to no other.
        raise _truncated(path)
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if promised > len(tiff.pages) and tiff.series[0].size < promised * tiff.pages.first.size:
        raise _truncated(path)


def _truncated(path: Path) -> UnusableError:
    return UnusableError(f"{path.name} is truncated: it ends before its last plane. Copy it again.")


def _stack(series: tifffile.TiffPageSeries, path: Path) -> Stack:
    shape, page = series.shape, series.keyframe
    indexed = next(i for i in range(len(shape)) if math.prod(shape[i:]) == page.size)
    read = _page_reader(series, path) if series.dataoffset is None else _block_reader(series, path)

    def block(index: tuple[int, ...]) -> np.ndarray:
        return read(int(np.ravel_multi_index(index, shape[:indexed])) if index else 0).reshape(
            shape[indexed:]
        )

    alpha = page.photometric == tifffile.PHOTOMETRIC.RGB and series.sizes.get("sample") == 4
    return Stack("TIFF", series.axes, shape, series.dtype, indexed, block, alpha=alpha)


def _block_reader(series: tifffile.TiffPageSeries, path: Path) -> Callable[[int], np.ndarray]:
    """For pixels that lie raw and in one piece. Above 4 GB, ImageJ writes no page for any but the first."""
    handle, page, start = series.keyframe.parent.filehandle, series.keyframe, series.dataoffset
    assert start is not None
    if start + series.nbytes > handle.size:
        raise _truncated(path)
    dtype = series.dtype.newbyteorder(page.parent.byteorder)

    def read(number: int) -> np.ndarray:
        with handle.lock:
            return handle.read_array(dtype, page.size, start + number * page.nbytes)

    return read


def _page_reader(series: tifffile.TiffPageSeries, path: Path) -> Callable[[int], np.ndarray]:
    pages: Sequence[Any] = list(series)
    missing = [number for number, page in enumerate(pages) if page is None]
    if missing:
        raise UnusableError(
            f"{path.name} is incomplete: {len(missing)} of its {len(pages)} planes are missing, "
            f"from plane {missing[0]}. It was cut short, or it needs a companion file."
        )
    for page in pages:
        if (
            max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
            > page.parent.filehandle.size
        ):
            raise _truncated(path)
    return lambda number: pages[number].asarray(maxworkers=1)


def _joined(stacks: list[Stack]) -> Stack:
    """Frames appended one by one, each of which tifffile takes for a series."""
    first = stacks[0]
    return replace(
        first,
        axes=UNNAMED + first.axes,
        shape=(len(stacks), *first.shape),
        indexed=first.indexed + 1,
        read=lambda index: stacks[index[0]].read(index[1:]),
    )
