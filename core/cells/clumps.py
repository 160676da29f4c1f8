"""Regions of the foreground and their nuclei. A clump is a region with two nuclei or more."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.cells.boundary import trace
from core.cells.foreground import components
from core.cells.frame import Detection
from core.cells.junctions import Junction, find_junctions
from core.cells.patch import Patch, patches_of


@dataclass(frozen=True)
class Region:
    patch: Patch
    nuclei: list[Patch]


class Regions(NamedTuple):
    """Of one frame. `strays` are the nuclei that lie in no region."""

    regions: list[Region]
    strays: list[Patch]


@dataclass(frozen=True)
class Clump:
    """`boundary` is N×2, (y, x) in the frame. `junctions` index it, the strongest first."""

    patch: Patch
    nuclei: list[Patch]
    boundary: np.ndarray
    junctions: list[Junction]

    @classmethod
    def of(cls, region: Region, find: Callable[[np.ndarray], list[Junction]] = find_junctions) -> "Clump":
        boundary = trace(region.patch.mask) + region.patch.origin
        return cls(region.patch, region.nuclei, boundary, find(boundary))


def find_regions(detection: Detection) -> Regions:
    """Every region with the nuclei that lie more in it than in any other."""
    labels = components(detection.foreground)
    regions = {label: Region(patch, []) for label, patch in patches_of(labels).items()}
    strays = []
    for nucleus in patches_of(detection.nuclei).values():
        beneath = nucleus.under(labels)
        if beneath.any():
            regions[int(np.bincount(beneath[beneath > 0]).argmax())].nuclei.append(nucleus)
        else:
            strays.append(nucleus)
    return Regions(list(regions.values()), strays)
