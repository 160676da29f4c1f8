"""A clump split by one of the paper's methods, or by Voronoi where that method does not apply."""

import numpy as np

from core.cells.clumps import Clump
from core.cells.parameters import Method
from core.cells.splitters.cut import choose_cut
from core.cells.splitters.edges import edge_following
from core.cells.splitters.slicing import slicing
from core.cells.splitters.som import som_fitting
from core.cells.splitters.split import Split
from core.cells.splitters.voronoi import voronoi


def split_clump(clump: Clump, plane: np.ndarray, method: Method, seed: int = 0) -> Split:
    """`plane` is the whole frame of cell bodies, in float32."""
    cut = None if method == "voronoi" else choose_cut(clump)
    if cut is None:
        return Split(clump, voronoi(clump), "voronoi", resolved=method == "voronoi")
    if method == "edges":
        cells = edge_following(clump, cut, plane)
    elif method == "som":
        cells = som_fitting(clump, cut, plane, seed)
    else:
        cells = slicing(clump, cut)
    return Split(clump, cells, method, resolved=True, used=cut.junctions)
