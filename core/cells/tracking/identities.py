"""The ids of a user's outlines: their own labels where those follow the cells, and otherwise our tracks."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from core.cells.tracking.lineage import Lineage, follow
from core.cells.tracking.links import REACH

# What the user says of a sighting: its `label`, or 0; and the centre and the width of its outline.
CLAIM = np.dtype([("label", "i8"), ("at", "f4", 2), ("width", "f4")])


class Identities(NamedTuple):
    """An id for each sighting. `parents` is None if the frames are unrelated."""

    ids: np.ndarray
    parents: dict[int, int] | None
    warnings: list[str]


def identities(sightings: np.ndarray, claims: np.ndarray, frames: int, radius: float, tracked: bool) -> Identities:
    doubt = _doubt(sightings["t"], claims, REACH * radius if tracked else np.inf)
    warnings = [f"The cells were numbered anew, because {doubt}."] if doubt else []
    labels = claims["label"] * (not doubt)
    if not tracked:
        return Identities(_numbered(sightings["t"], labels), None, warnings)
    lineage = follow(sightings, frames, radius)
    ids = _completed(lineage, labels)
    return Identities(ids, _parents(lineage, ids), warnings)


def _doubt(times: np.ndarray, claims: np.ndarray, reach: float) -> str | None:
    """Why the labels cannot be ids. Tools that segment each frame alone number its cells as they come."""
    rows = np.argsort(claims["label"], kind="stable")
    rows = rows[claims["label"][rows] > 0]
    same, elapsed = np.diff(claims["label"][rows]) == 0, np.diff(times[rows])
    steps = np.linalg.norm(np.diff(claims["at"][rows], axis=0), axis=1)
    jumps = steps > np.maximum(reach, claims["width"][rows[1:]]) * elapsed.clip(1)
    for wrong, cause in ((elapsed == 0, "is used twice"), (jumps, "jumps to another cell")):
        if (same & wrong).any():
            row = rows[1:][same & wrong].min()
            return f"label {claims['label'][row]} {cause} in frame {times[row]}"
    return None


def _numbered(times: np.ndarray, labels: np.ndarray) -> np.ndarray:
    ids = labels.copy()
    for frame in np.split(ids, np.flatnonzero(np.diff(times)) + 1):
        frame[frame == 0] = frame.max(initial=0) + 1 + np.arange((frame == 0).sum())
    return ids


def _completed(lineage: Lineage, labels: np.ndarray) -> np.ndarray:
    """An outline without a label, as one drawn anew, takes the label that the rest of its track has."""
    ids, times, last = labels.copy(), lineage.sightings["t"], int(labels.max(initial=0))
    taken = set(zip(times.tolist(), labels.tolist(), strict=True))
    for _, rows in sorted(lineage.rows.items()):
        known, new = [label for label, _ in Counter(labels[rows].tolist()).most_common() if label], last + 1
        for row in rows[labels[rows] == 0].tolist():
            ids[row] = label = next(label for label in (*known, new) if (times[row], label) not in taken)
            taken.add((times[row], label))
            last = max(last, label)
    return ids


def _parents(lineage: Lineage, ids: np.ndarray) -> dict[int, int]:
    """The divisions that we see, where the ids agree that one cell ends there and another begins."""
    first = dict(zip(ids[::-1].tolist(), range(len(ids))[::-1], strict=True))
    last = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    births = ((lineage.rows[child][0], lineage.rows[parent][-1]) for child, parent in lineage.parents.items())
    return {int(ids[a]): int(ids[b]) for a, b in births if first[ids[a]] == a and last[ids[b]] == b}
