"""Whole cells from a label image in layers: our own masks, or a user's outlines."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from core.cells.parameters import planes_are_frames
from core.cells.patch import Patch, patches_of
from core.errors import UnusableError
from core.images.image import Image
from core.images.info import ROI_SET
from core.images.rois import UNNAMED

DENSE_LABELS = 2**16  # Up to here a list with a place for every label is small.
# Of their boxes. Even cells with long arms fill a tenth; the grey levels of a photograph are strewn all over it.
LEAST_FILL = 0.04


class Outlined(NamedTuple):
    """`id` is its label, or 0 if that says nothing of who it is."""

    id: int
    body: Patch


def labelled_cells(labels: Image, t: int) -> list[Outlined]:
    """Those of one frame, by id. All of its planes are layers."""
    sizes = labels.info.sizes
    planes = (labels.plane(t, *at) for at in np.ndindex(sizes.Z, sizes.C))
    cells = [Outlined(*each) for plane in planes for each in _patches(plane, t).items()]
    return sorted(cells, key=lambda cell: cell.id)


def _patches(plane: np.ndarray, t: int) -> dict[int, Patch]:
    if plane.dtype.kind in "ui" and plane.min() >= 0 and plane.max() < DENSE_LABELS:
        return patches_of(plane) if plane.any() else {}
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


def users_outlines(given: Image, frames: int) -> Callable[[int], list[Outlined]]:
    """The outlines in each frame of a movie of that length."""
    labels = _frames_first(given) if planes_are_frames(frames, given.info) else given
    if frames == 1:  # Whatever the file calls its planes, they are layers.
        labels = _all_layers(given)
    binary = given.info.format != ROI_SET and _has_one_label(labels)

    def outlines(t: int) -> list[Outlined]:
        cells = labelled_cells(labels, t)
        if binary:
            return [Outlined(0, part) for cell in cells for part in _parts(cell.body)]
        _check_are_labels(cells, t)
        return [Outlined(0 if cell.id >= UNNAMED else cell.id, cell.body) for cell in cells]

    return outlines


def _frames_first(given: Image) -> Image:
    sizes = given.info.sizes
    return _resized(given, sizes.Z * sizes.C, 1, lambda t, *_: given.plane(0, *divmod(t, sizes.C)))


def _all_layers(given: Image) -> Image:
    places = list(np.ndindex(given.info.sizes.T, given.info.sizes.Z, given.info.sizes.C))
    return _resized(given, 1, len(places), lambda t, z, layer: given.plane(*places[layer]))


def _resized(given: Image, frames: int, layers: int, plane: Callable[..., np.ndarray]) -> Image:
    sizes = given.info.sizes.model_copy(update={"T": frames, "Z": 1, "C": layers})
    return replace(given, info=given.info.model_copy(update={"sizes": sizes}), plane=plane)


def _has_one_label(labels: Image) -> bool:
    """As a thresholded mask has. Each of its parts is then a cell."""
    seen: set[int] = set()
    for t in range(labels.info.sizes.T):
        seen |= {cell.id for cell in labelled_cells(labels, t)}
        if len(seen) > 1:
            return False
    return True


def _parts(patch: Patch) -> list[Patch]:
    return list(patches_of(cv2.connectedComponents(patch.mask.astype(np.uint8))[1], patch.top, patch.left).values())


def _check_are_labels(cells: list[Outlined], t: int) -> None:
    if cells and np.median([cell.body.area / cell.body.mask.size for cell in cells]) < LEAST_FILL:
        raise UnusableError(f"Frame {t} of the outlines looks like a picture. Give each cell a number of its own.")
    places: dict[tuple, int] = {}
    for cell in cells:
        if (place := (cell.body.top, cell.body.left, cell.body.mask.shape, cell.body.mask.tobytes())) in places:
            x, y = cell.body.centre[::-1].round()
            raise UnusableError(
                f"Frame {t} has the outline at x={x:g}, y={y:g} twice. Delete one or, if the file is in colour, "
                "save the labels themselves."
            )
        places[place] = cell.id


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
