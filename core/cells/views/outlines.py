"""A frame's masks as polygons."""

from core.cells.outlined import Outlined, labelled_cells
from core.cells.polygons import polygons_of
from core.cells.views.models import FrameOutlines, FrameQuery, Outline
from core.results.stored import Stored


def outlines(result: Stored, query: FrameQuery) -> FrameOutlines:
    cells, nuclei = ([_outline(cell) for cell in in_frame(result, name, query.t)] for name in ("cells", "nuclei"))
    return FrameOutlines(cells=cells, nuclei=nuclei)


def in_frame(result: Stored, mask: str, t: int) -> list[Outlined]:
    result.mask(mask).info.check_plane(t)
    return labelled_cells(result.mask(mask), t)


def _outline(cell: Outlined) -> Outline:
    return Outline(cell=cell.id, rings=[ring.ravel().tolist() for rings in polygons_of(cell.body) for ring in rings])
