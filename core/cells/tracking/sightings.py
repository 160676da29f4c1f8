"""What tracking knows of a frame: a row for each nucleus, in the order of its regions."""

import numpy as np

from core.cells.clumps import Regions
from core.cells.patch import Seed

# `size` is the logarithm of the nucleus's area, and NaN for a seed. `alone` and `cut` are said of its region.
SIGHTING = np.dtype([("t", "i4"), ("at", "f4", 2), ("size", "f4"), ("alone", bool), ("cut", bool)])


def sightings_of(t: int, found: Regions, shape: tuple[int, ...]) -> np.ndarray:
    rows = [
        (
            t,
            n.centre,
            np.nan if isinstance(n, Seed) else np.log(n.area),
            len(r.nuclei) == 1,
            r.patch.touches_border(shape),
        )
        for r in found.regions
        for n in r.nuclei
    ]
    return np.array(rows, SIGHTING)
