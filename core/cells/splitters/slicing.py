"""Junction slicing: the line between two junctions divides the clump."""

from core.cells.clumps import Clump
from core.cells.patch import Patch
from core.cells.splitters.cut import Cut


def slicing(clump: Clump, cut: Cut) -> list[Patch]:
    """The two sides of the cut, which share nothing."""
    return [clump.patch.part(side) for side in cut.sides]
