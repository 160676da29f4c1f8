"""A small simulated movie to try the analysis on."""

from pathlib import Path

import tifffile

from core.vesicles.passages import sojourns
from core.vesicles.simulate import Scene, simulate
from core.vesicles.sites import SiteGrid
from core.vesicles.truth import true_passages

PIXEL_UM, Z_STEP_UM, INTERVAL_S = 0.16, 0.3, 0.5


def example(path: Path) -> dict[str, float]:
    """Write the movie to `path`, and return the statistics that are true of it."""
    scene = Scene(snr=5)
    movie, spots = simulate(scene)
    metadata = {"axes": "TZYX", "unit": "um", "spacing": Z_STEP_UM, "finterval": INTERVAL_S}
    tifffile.imwrite(path, movie, imagej=True, resolution=(1 / PIXEL_UM,) * 2, metadata=metadata)
    passages = true_passages(spots, SiteGrid.over(scene.volume, (3, 3, 3)))
    return {"passages": len(passages), "mean_sojourn_frames": float(sojourns(passages).mean())}
