"""cells.csv, clumps.csv and junctions.csv."""

from pathlib import Path

import numpy as np

from core.cells.measures import NO_CLUMP, Measures
from core.images.info import ImageInfo
from core.results.tables import calibrated, write_table


def write_tables(folder: Path, measures: Measures, info: ImageInfo) -> None:
    for name, rows in (
        ("cells", measures.cells),
        ("clumps", measures.clumps),
        ("junctions", measures.junctions),
    ):
        write_table(folder / f"{name}.csv", _columns(rows, info))


def _columns(rows: np.ndarray, info: ImageInfo) -> dict[str, np.ndarray]:
    """Each field, followed by the same in µm or seconds where the calibration is known."""
    columns = {}
    for name in rows.dtype.names or ():
        values = columns[name] = rows[name]
        if name == "frame":
            columns |= calibrated("time_s", values, info.interval_s)
        elif name == "clump":
            columns[name] = np.where(values == NO_CLUMP, np.nan, values)
        elif name.endswith("area_px"):
            columns |= calibrated(name.replace("_px", "_um2"), values, info.pixel_um and info.pixel_um**2)
        elif name.endswith("_px"):
            columns |= calibrated(name.replace("_px", "_um"), values, info.pixel_um)
    return columns
