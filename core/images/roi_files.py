"""ImageJ ROIs from wherever Fiji saves them."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from roifile import ImagejRoi

from core.images.damage import blaming
from core.images.limits import Limits

MAGIC = b"Iout"
LARGEST_ROI_BYTES = 2**24  # A million points.


def roi_files(paths: Sequence[Path], limits: Limits) -> list[ImagejRoi]:
    """The ROIs in .roi files, folders of them or RoiSet zips. None if any path holds something else."""
    rois: list[ImagejRoi] = []
    for path in paths:
        with blaming(path):
            for name, data in _contents(path):
                if not data.startswith(MAGIC):
                    return []
                rois.append(roi := ImagejRoi.frombytes(data))
                roi.name = roi.name or name
                limits.check("max_files", len(rois), "The number of ROIs")
    return rois


def _contents(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_dir():
        for each in sorted(path.glob("[!.]*.roi")):
            yield from _contents(each)
        return
    with path.open("rb") as file:
        start = file.read(4)
        if start != b"PK\3\4" or b".roi" not in _tail(path):
            yield path.stem, start + file.read(LARGEST_ROI_BYTES) if start == MAGIC else start
            return
    with zipfile.ZipFile(path) as archive:
        for name in map(PurePosixPath, archive.namelist()):
            if name.suffix == ".roi" and not name.name.startswith("."):
                yield name.stem, archive.open(str(name)).read(LARGEST_ROI_BYTES)


def _tail(path: Path) -> bytes:
    """It holds a zip's last names. Listing all of them could take gigabytes, before any limit is checked."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2**12, 0))
        return file.read()
