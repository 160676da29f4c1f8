"""The paper's method, for one frame."""

from dataclasses import dataclass

from core.cells.clumps import Clump, find_regions
from core.cells.foreground import detect
from core.cells.frame import Detection, Frame
from core.cells.parameters import CellParameters
from core.cells.patch import Patch
from core.cells.splitters.split import Split, split_clump


@dataclass(frozen=True)
class Cell:
    """`id` counts from 1 within the frame. `clump` indexes the frame's splits; None for a cell alone."""

    id: int
    body: Patch
    nucleus: Patch
    clump: int | None


@dataclass(frozen=True)
class Segmentation:
    """All that was found in a frame, what is no cell included."""

    cells: list[Cell]
    splits: list[Split]
    regions_without_nucleus: list[Patch]
    nuclei_without_cell: list[Patch]


def analyse(frame: Frame, parameters: CellParameters, given: Detection | None = None) -> Segmentation:
    """Segment both channels, count each region's nuclei, and split the clumps at their junctions."""
    regions, strays = find_regions(given or detect(frame))
    clumps = [Clump.of(region) for region in regions if len(region.nuclei) > 1]
    splits = [split_clump(clump, frame.cells, parameters.method, parameters.seed) for clump in clumps]
    alone = [(region.patch, region.nuclei[0]) for region in regions if len(region.nuclei) == 1]
    empty = [region.patch for region in regions if not region.nuclei]
    return Segmentation(_numbered(alone, splits), splits, empty, strays)


def _numbered(alone: list[tuple[Patch, Patch]], splits: list[Split]) -> list[Cell]:
    """Ids follow the nuclei from the top down, so that they do not depend on the method."""
    found: list[tuple[Patch, Patch, int | None]] = [(body, nucleus, None) for body, nucleus in alone]
    for index, split in enumerate(splits):
        found += [(*pair, index) for pair in zip(split.cells, split.clump.nuclei, strict=True)]
    found.sort(key=lambda cell: (cell[1].top, cell[1].left))
    return [Cell(number, *cell) for number, cell in enumerate(found, 1)]
