"""The tables of a cells result."""

from pathlib import Path

import numpy as np

from core.cells.measures import NO_CLUMP, Measures
from core.cells.migration import NO_PARENT, Migration
from core.images.info import ImageInfo
from core.results.tables import calibrated, write_table

NONE = {"clump": NO_CLUMP, "parent": NO_PARENT}  # Values that a table leaves empty.


def write_tables(folder: Path, measures: Measures, moves: Migration, info: ImageInfo) -> None:
    intensities = {f"intensity_c{c}": column for c, column in enumerate(measures.intensities.T)}
    write_table(folder / "cells.csv", _columns(measures.cells, info) | intensities)
    for name, rows in ({"clumps": measures.clumps, "junctions": measures.junctions} | moves._asdict()).items():
        write_table(folder / f"{name}.csv", _columns(rows, info))


def _columns(rows: np.ndarray, info: ImageInfo) -> dict[str, np.ndarray]:
    """Each field, followed by the same in µm or seconds where the calibration is known."""
    columns = {}
    for name in rows.dtype.names or ():
        values = columns[name] = rows[name]
        if name == "frame":
            columns |= calibrated("time_s", values, info.interval_s)
        elif name in NONE:
            columns[name] = np.where(values == NONE[name], np.nan, values)
        elif name.endswith("_frames"):
            columns |= calibrated(name.replace("_frames", "_s"), values, info.interval_s)
        elif name == "speed_px_per_frame":
            scale = info.pixel_um and info.interval_s and info.pixel_um / info.interval_s
            columns |= calibrated("speed_um_per_s", values, scale)
        elif name.endswith("area_px"):
            columns |= calibrated(name.replace("_px", "_um2"), values, info.pixel_um and info.pixel_um**2)
        elif name.endswith("_px"):
            columns |= calibrated(name.replace("_px", "_um"), values, info.pixel_um)
    return columns
