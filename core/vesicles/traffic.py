"""What a method found in a movie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.vesicles.flow import Flow
from core.vesicles.imaging import Imaging
from core.vesicles.movie import Movie
from core.vesicles.passages import sojourns


@dataclass(frozen=True)
class Traffic:
    """`active` has a flag for each site, and `cell` one for each voxel."""

    movie: Movie
    active: np.ndarray
    passages: np.ndarray
    warnings: list[str]
    cell: np.ndarray
    imaging: Imaging | None = None
    flow: Flow | None = None

    @cached_property
    def observed(self) -> np.ndarray:
        """For each frame, whether it was analysed."""
        return np.ones(len(self.movie), bool) if self.imaging is None else ~self.imaging.blank

    @cached_property
    def cuts(self) -> tuple[np.ndarray, np.ndarray]:
        """For each passage, whether its start and whether its end went unseen."""
        seen = np.r_[False, self.observed, False]
        return ~seen[self.passages["start"]], ~seen[self.passages["stop"] + 1]

    @cached_property
    def counts(self) -> np.ndarray:
        """Passages at each site."""
        return np.bincount(self.passages["site"], minlength=self.movie.grid.count)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """Passages a frame at each site."""
        return self.counts / self.observed.sum()

    @cached_property
    def mean_sojourns(self) -> np.ndarray:
        """Frames a passage at each site. One that is cut at one end counts as half; NaN where none counts."""
        sites, count = self.passages["site"], self.movie.grid.count
        whole = np.bincount(sites, 1 - np.mean(self.cuts, axis=0), count)
        return np.bincount(sites, sojourns(self.passages), count) / np.where(whole, whole, np.nan)
