"""What a method found in a movie."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.vesicles.movie import Movie
from core.vesicles.partition import Fit
from core.vesicles.passages import sojourns


@dataclass(frozen=True)
class Traffic:
    """`active` has a flag for each site. `explain(site, window)` gives its signals[t, voxel] and their fit."""

    movie: Movie
    active: np.ndarray
    passages: np.ndarray
    explain: Callable[[int, range], tuple[np.ndarray, Fit]]
    warnings: list[str]

    @cached_property
    def counts(self) -> np.ndarray:
        """Passages at each site."""
        return np.bincount(self.passages["site"], minlength=self.movie.grid.count)

    @cached_property
    def mean_sojourns(self) -> np.ndarray:
        """Frames a passage at each site, and NaN where there is none."""
        held = np.bincount(self.passages["site"], sojourns(self.passages), self.movie.grid.count)
        return held / np.where(self.counts, self.counts, np.nan)
