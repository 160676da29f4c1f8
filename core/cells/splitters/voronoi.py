"""The Voronoi partition: each pixel goes to the nearest nucleus."""

import numpy as np
from scipy.spatial import KDTree

from core.cells.clumps import Clump
from core.cells.patch import Patch, patches_of


def voronoi(clump: Clump) -> list[Patch]:
    """One cell for each nucleus, in their order. One that is nearest to no pixel keeps its own."""
    patch = clump.patch
    centres = KDTree([nucleus.centre for nucleus in clump.nuclei])
    labels = np.zeros(patch.mask.shape, np.int32)
    labels[patch.mask] = centres.query(np.argwhere(patch.mask) + patch.origin)[1] + 1
    cells = patches_of(labels, patch.top, patch.left)
    return [cells.get(label, nucleus) for label, nucleus in enumerate(clump.nuclei, 1)]
