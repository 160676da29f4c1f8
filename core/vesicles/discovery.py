"""From occupancy to passages: the dynamic programme draws their bounds, and the false discovery rate picks."""

import numpy as np

from core.vesicles import hills
from core.vesicles.occupancy import Occupancy
from core.vesicles.partition import Parts, partition
from core.vesicles.passages import SHORTEST_PASSAGE, passages_of, sojourns

# The fit is of the chance that a vesicle is at the site given that it exists, down to this chance that it does.
# So a passage is offered from half of this, and it is for the false discovery rate to refuse it.
TRUSTED = 0.7
# The squared error that a part must save. One sure frame earns a part; one whose chance is a half does not.
PENALTY = 0.25


def signals_of(occupancy: Occupancy) -> np.ndarray:
    return occupancy.held / np.maximum(occupancy.near, TRUSTED)


def fitted(signals: np.ndarray) -> np.ndarray:
    """F for each row of `signals[site, t]`. No site is busy enough to need parts of under three frames on average."""
    sites, frames = signals.shape
    return partition(signals.T[:, None], np.ones(sites), Parts(1, frames, 1), PENALTY * np.arange(frames // 3 + 3)).high


def candidates(occupancy: Occupancy, f: np.ndarray, window: range) -> np.ndarray:
    found = hills.runs(f > 0.5)
    passages = passages_of(found, occupancy.sites, window.start, occupancy.amplitude)
    rows, starts, stops = found.T
    frames = np.arange(len(window))
    during = np.where((starts[:, None] <= frames) & (frames < stops[:, None]), occupancy.near[rows], np.inf)
    passages["doubt"] = 1 - np.sort(during)[np.arange(len(rows)), (stops - starts) // 2]
    return passages


def discoveries(passages: np.ndarray, rate: float) -> np.ndarray:
    """The most passages, surest first, of which no more than the share `rate` is expected to be false."""
    passages = passages[sojourns(passages) >= SHORTEST_PASSAGE]
    order = np.argsort(passages["doubt"], kind="stable")
    allowed = np.cumsum(passages["doubt"][order], dtype=float) <= rate * np.arange(1, len(order) + 1)
    return passages[np.sort(order[allowed])]
