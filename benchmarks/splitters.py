"""The paper's four splitters on simulated clumps of two, with the outline given as in its Table 1.

Run as `python -m benchmarks.splitters`.
"""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from core.cells.analyse import analyse
from core.cells.frame import Detection, Frame
from core.cells.parameters import CellParameters, Method
from core.cells.patch import Patch
from core.cells.score import intersection, score
from core.cells.simulate import ellipse_pairs, expose, simulate_movie

NUCLEUS_RADIUS = 8  # px, at the centre of each ellipse.
Scene = tuple[Frame, Detection, list[Patch]]


def scene(cells: list[Patch], nuclei: list[Patch], pixels: np.ndarray) -> Scene:
    shape = pixels.shape[:2]
    labels = np.max([label * nucleus.whole(shape) for label, nucleus in enumerate(nuclei, 1)], axis=0)
    given = Detection(labels, np.any([cell.whole(shape) for cell in cells], axis=0))
    return Frame(pixels[..., 0].astype(np.float32), pixels[..., 1].astype(np.float32)), given, cells


def ellipses() -> Iterator[Scene]:
    """The pairs with two junctions, the only case that the paper examines."""
    rng = np.random.default_rng(0)
    for pair in ellipse_pairs():
        if len(pair.junctions) == 2 and pair.ellipses[1].shift > 2 * NUCLEUS_RADIUS:
            y, x = np.indices(pair.union.shape)
            disks = [np.hypot(y - e.centre[0], x - e.centre[1]) <= NUCLEUS_RADIUS for e in pair.ellipses]
            cells, nuclei = [Patch(0, 0, m) for m in pair.masks], [Patch(0, 0, disk) for disk in disks]
            yield scene(cells, nuclei, expose(cells, nuclei, pair.union.shape, rng))


def irregular_cells() -> Iterator[Scene]:
    for seed in range(30):
        movie = simulate_movie(frames=8, pairs=(1, 1), seed=seed)
        for cells, nuclei, pixels in zip(movie.cells, movie.nuclei, movie.pixels, strict=True):
            if intersection(*cells):
                yield scene(cells, nuclei, pixels)


def main() -> None:
    print("| Clumps | Method | Precision | Recall | Jaccard | Unresolved |\n" + "| --- " * 6 + "|")
    for name, scenes in (("ellipses", list(ellipses())), ("irregular", list(irregular_cells()))):
        for method in get_args(Method):
            scores, unresolved = [], 0
            for frame, given, truth in scenes:
                found = analyse(frame, CellParameters(method=method), given)
                scores += score([cell.body for cell in found.cells], truth)
                unresolved += sum(not split.resolved for split in found.splits)
            means = " | ".join(f"{mean:.3f}" for mean in np.mean(scores, axis=0))
            print(f"| {len(scenes)} {name} | {method} | {means} | {unresolved} |")


if __name__ == "__main__":
    main()
