"""The cell frames of `vesigram demo`."""

from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from core.cells.patch import Patch
from core.cells.simulate import simulate_movie

PIXEL_UM, INTERVAL_S = 0.25, 10.0  # Makes the cells 13 µm wide, a macrophage's size.


def example(path: Path) -> dict[str, float]:
    """Write a small simulated movie to `path`, and return its truth under the names of CellStatistics."""
    movie = simulate_movie(frames=4, seed=1)
    tifffile.imwrite(
        path,
        movie.pixels,
        imagej=True,
        resolution=(1 / PIXEL_UM, 1 / PIXEL_UM),
        metadata={"axes": "TYXS", "unit": "um", "finterval": INTERVAL_S},
    )
    areas = [cell.area for cells in movie.cells for cell in cells]
    return {
        "cells": len(areas),
        "clumps": sum(_clumps(cells, movie.pixels.shape[1:3]) for cells in movie.cells),
        "mean_area_px": float(np.mean(areas)),
    }


def _clumps(cells: list[Patch], shape: tuple[int, ...]) -> int:
    regions, _ = ndimage.label(np.any([cell.whole(shape) for cell in cells], axis=0), np.ones((3, 3)))
    return int((np.bincount([cell.under(regions)[0] for cell in cells]) > 1).sum())
