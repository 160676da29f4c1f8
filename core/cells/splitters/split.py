"""What a splitter makes of a clump."""

from dataclasses import dataclass
from typing import Literal

from core.cells.clumps import Clump
from core.cells.junctions import Junction
from core.cells.parameters import Method
from core.cells.patch import Patch


@dataclass(frozen=True)
class Split:
    """A cell for each nucleus of `clump`, in their order. `method` made them, from the junctions `used`."""

    clump: Clump
    cells: list[Patch]
    method: Method | Literal["given"]
    resolved: bool
    used: tuple[Junction, ...] = ()
    confidences: list[float] | None = None
    """Each cell's expected Jaccard index. The paper's methods give none."""
