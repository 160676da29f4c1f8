"""The anglegram of a clump, whose boundary is that of its cells together."""

import math
from functools import reduce

import numpy as np

from core.cells.anglegram import anglegram, maximum_projection, separations
from core.cells.boundary import trace
from core.cells.patch import Patch
from core.cells.views.models import ClumpAnglegram, ClumpQuery
from core.cells.views.outlines import in_frame
from core.errors import UnusableError
from core.results.stored import Stored

MOST_POINTS, MOST_SEPARATIONS = 400, 120  # About what a side panel has pixels for.


def clump_anglegram(result: Stored, query: ClumpQuery) -> ClumpAnglegram:
    frames, clumps, ids = result.columns("cells", "frame", "clump", "cell")
    if not (members := set(ids[(frames == query.t) & (clumps == query.clump)].tolist())):
        raise UnusableError(f"Frame {query.t} has no clump {query.clump}.")
    clump = reduce(Patch.union, (cell.body for cell in in_frame(result, "cells", query.t) if cell.id in members))
    boundary = trace(clump.mask) + clump.origin
    rows, steps = (np.arange(0, len(boundary), math.ceil(len(boundary) / MOST_POINTS)), separations(len(boundary)))
    steps = steps[:: len(steps) // MOST_SEPARATIONS + 1]
    return ClumpAnglegram(
        boundary_points=len(boundary),
        points=boundary[rows, ::-1].tolist(),
        separations=steps.tolist(),
        angles=anglegram(boundary, rows, steps).round().tolist(),
        greatest=np.maximum.reduceat(maximum_projection(boundary), rows).round().tolist(),
    )
