"""What is measured in a frame: a row for each cell, clump and junction, in pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_type_hints

import numpy as np

from core.cells.analyse import Segmentation
from core.cells.frame import Frame
from core.cells.patch import Patch
from core.cells.shape import shape_of

NO_CLUMP = -1  # In place of a clump's index, for a cell alone. The table leaves the field empty.
COLUMN_TYPES = {int: "i4", float: "f8", bool: "?", str: "U12"}


class CellRow(NamedTuple):
    frame: int
    cell: int
    clump: int
    resolved: bool
    touches_border: bool
    y_px: float
    x_px: float
    area_px: int
    shared_area_px: int
    perimeter_px: float
    major_axis_px: float
    minor_axis_px: float
    orientation_deg: float
    solidity: float
    nucleus_y_px: float
    nucleus_x_px: float
    nucleus_area_px: int
    mean_intensity: float
    nucleus_mean_intensity: float


class ClumpRow(NamedTuple):
    frame: int
    clump: int
    cells: int
    junctions: int
    method: str
    resolved: bool
    y_px: float
    x_px: float
    area_px: int
    shared_area_px: int


class JunctionRow(NamedTuple):
    frame: int
    clump: int
    junction: int
    y_px: int
    x_px: int
    angle_deg: float
    used: bool


@dataclass(frozen=True)
class Measures:
    """Rows as structured arrays, which take a fraction of the memory of tuples."""

    cells: np.ndarray
    clumps: np.ndarray
    junctions: np.ndarray
    regions_without_nucleus: int
    nuclei_without_cell: int

    @classmethod
    def joined(cls, frames: Sequence["Measures"]) -> "Measures":
        return cls(
            np.concatenate([frame.cells for frame in frames]),
            np.concatenate([frame.clumps for frame in frames]),
            np.concatenate([frame.junctions for frame in frames]),
            sum(frame.regions_without_nucleus for frame in frames),
            sum(frame.nuclei_without_cell for frame in frames),
        )


def measure(t: int, frame: Frame, found: Segmentation) -> Measures:
    shared = _shared_pixels([cell.body for cell in found.cells], frame.cells.shape)
    return Measures(
        _packed(CellRow, _cell_rows(t, frame, found, shared)),
        _packed(ClumpRow, _clump_rows(t, found, shared)),
        _packed(JunctionRow, _junction_rows(t, found)),
        len(found.regions_without_nucleus),
        len(found.nuclei_without_cell),
    )


def _shared_pixels(bodies: list[Patch], shape: tuple[int, ...]) -> np.ndarray:
    covered, shared = np.zeros(shape, bool), np.zeros(shape, bool)
    for body in bodies:
        shared[body.box] |= covered[body.box] & body.mask
        covered[body.box] |= body.mask
    return shared


def _cell_rows(t: int, frame: Frame, found: Segmentation, shared: np.ndarray) -> Iterator[CellRow]:
    for cell in found.cells:
        body, nucleus, shape = cell.body, cell.nucleus, shape_of(cell.body.mask)
        (y, x), (nucleus_y, nucleus_x) = body.centre, nucleus.centre
        own = body.under(frame.cells)[~body.under(shared)]
        yield CellRow(
            frame=t,
            cell=cell.id,
            clump=NO_CLUMP if cell.clump is None else cell.clump,
            resolved=cell.clump is None or found.splits[cell.clump].resolved,
            touches_border=any(
                s.start == 0 or s.stop == n for s, n in zip(body.box, shared.shape, strict=True)
            ),
            y_px=y,
            x_px=x,
            area_px=body.area,
            shared_area_px=body.area - own.size,
            perimeter_px=shape.perimeter,
            major_axis_px=shape.major_axis,
            minor_axis_px=shape.minor_axis,
            orientation_deg=shape.orientation,
            solidity=shape.solidity,
            nucleus_y_px=nucleus_y,
            nucleus_x_px=nucleus_x,
            nucleus_area_px=nucleus.area,
            mean_intensity=own.mean(dtype=float) if own.size else np.nan,
            nucleus_mean_intensity=nucleus.under(frame.nuclei).mean(dtype=float),
        )


def _clump_rows(t: int, found: Segmentation, shared: np.ndarray) -> Iterator[ClumpRow]:
    for index, split in enumerate(found.splits):
        patch = split.clump.patch
        y, x = patch.centre
        yield ClumpRow(
            frame=t,
            clump=index,
            cells=len(split.cells),
            junctions=len(split.clump.junctions),
            method=split.method,
            resolved=split.resolved,
            y_px=y,
            x_px=x,
            area_px=patch.area,
            shared_area_px=int(patch.under(shared).sum()),
        )


def _junction_rows(t: int, found: Segmentation) -> Iterator[JunctionRow]:
    for index, split in enumerate(found.splits):
        for rank, junction in enumerate(split.clump.junctions):
            yield JunctionRow(t, index, rank, junction.y, junction.x, junction.angle, junction in split.used)


def _packed(row: type, rows: Iterator[tuple]) -> np.ndarray:
    return np.array(list(rows), [(name, COLUMN_TYPES[kind]) for name, kind in get_type_hints(row).items()])
