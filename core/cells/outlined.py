"""Whole cells from a label image in layers."""

from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np

from core.cells.patch import Patch, patches_of
from core.errors import UnusableError
from core.images.image import Image

DENSE_LABELS = 2**16  # Up to here a list with a place for every label is small.


class Outlined(NamedTuple):
    """`id` is its label, or 0 if that says nothing of who it is."""

    id: int
    body: Patch


def labelled_cells(labels: Image, t: int) -> list[Outlined]:
    """Those of one frame of TCYX labels, by id."""
    layers = (labelled_patches(labels.plane(t, 0, layer), t) for layer in range(labels.info.sizes.C))
    return sorted((Outlined(*each) for layer in layers for each in layer.items()), key=lambda cell: cell.id)


def labelled_patches(plane: np.ndarray, t: int) -> dict[int, Patch]:
    if plane.dtype.kind in "ui" and plane.min() >= 0 and (top := plane.max()) < DENSE_LABELS:
        return patches_of(plane) if top else {}
    values, ranks = ranked(plane, f"Frame {t} of the outlines")
    return {int(values[rank - 1]): patch for rank, patch in patches_of(ranks).items()}


def ranked(plane: np.ndarray, what: str) -> tuple[np.ndarray, np.ndarray]:
    """A user's labels, which may be as large as they like, and the plane with their ranks from 1."""
    given = np.nan_to_num(plane)
    inside, ranks = given != 0, np.zeros(given.shape, np.int32)
    values, order = np.unique(given[inside], return_inverse=True)
    if (values < 0).any() or (values.astype(float) % 1).any():
        raise UnusableError(f"{what} has negative or fractional values. Labels are whole numbers, and 0 elsewhere.")
    ranks[inside] = order + 1
    return values, ranks


def in_clumps(bodies: list[Patch], shape: tuple[int, ...]) -> list[tuple[Patch, list[int]]]:
    """Each region that holds several of the bodies, with their places in the list."""
    covered = np.zeros(shape, np.uint8)
    for body in bodies:
        covered[body.box] |= body.mask
    regions, members = cv2.connectedComponents(covered)[1], defaultdict(list)
    for n, body in enumerate(bodies):
        members[int(np.bincount(body.under(regions)).argmax())].append(n)
    patches = patches_of(regions)
    return [(patches[label], members[label]) for label in sorted(members) if len(members[label]) > 1]
