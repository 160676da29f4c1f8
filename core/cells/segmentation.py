"""All that was found in a frame, and in a movie."""

from collections.abc import Callable
from dataclasses import dataclass, field

from core.cells.patch import Patch
from core.cells.splitters.split import Split


@dataclass(frozen=True)
class Cell:
    """`clump` indexes the frame's splits, and is None for a cell alone. `nucleus` may be a mere Seed."""

    id: int
    body: Patch
    nucleus: Patch
    clump: int | None = None
    confidence: float = 1.0


@dataclass(frozen=True)
class Segmentation:
    """With what is no cell."""

    cells: list[Cell]
    splits: list[Split]
    regions_without_nucleus: list[Patch]
    nuclei_without_cell: list[Patch]


@dataclass(frozen=True)
class Segmented:
    """A movie's cells. `frame(t)` works out one frame's. `parents` is None if the frames are unrelated."""

    frame: Callable[[int], Segmentation]
    parents: dict[int, int] | None
    last_id: int
    warnings: list[str] = field(default_factory=list)
