"""Regions of the foreground and their nuclei. A clump is a region with two nuclei or more."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Clump:
    """`boundary` is N×2, (y, x) in the frame. `junctions` index it, the strongest first."""

    patch: Patch
    nuclei: list[Patch]
    boundary: np.ndarray
    junctions: list[Junction]

    @classmethod
    def of(cls, region: Region) -> "Clump":
        boundary = trace(region.patch.mask) + region.patch.origin
        return cls(region.patch, region.nuclei, boundary, find_junctions(boundary))


def find_regions(detection: Detection) -> tuple[list[Region], list[Patch]]:
    """Every region with the nuclei that lie more in it than in any other; and the nuclei that lie in none."""
    labels = components(detection.foreground)
    regions = {label: Region(patch, []) for label, patch in patches_of(labels).items()}
    strays = []
    for nucleus in patches_of(detection.nuclei).values():
        beneath = nucleus.under(labels)
        if beneath.any():
            regions[int(np.bincount(beneath[beneath > 0]).argmax())].nuclei.append(nucleus)
        else:
            strays.append(nucleus)
    return list(regions.values()), strays
