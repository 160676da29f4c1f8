"""Links each frame's nuclei to the tracks so far, by the assignment of least cost."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

REACH = 5.0  # nucleus radii from where a cell was expected: about a cell's width.
SIZE_WEIGHT, GAP_WEIGHT = (4.0, 1.0)  # In squared radii: for each squared logarithm of area, and each frame missed.
LONGEST_GAP, LONGEST_GAP_IN_CLUMP = 3, 10  # frames. In a clump, a nucleus may hide under another.
AT_EDGE = 4  # Times the cost, between two cells at the image's edge, where one may leave as another comes.
INERTIA = 0.7  # The share of its last velocity that a cell is expected to keep.

OPEN = np.dtype(
    [
        ("track", "i4"),
        ("t", "i4"),
        ("at", "f4", 2),
        ("velocity", "f4", 2),
        ("size", "f4"),
        ("alone", bool),
        ("cut", bool),
    ]
)


def link(sightings: np.ndarray, radius: float) -> np.ndarray:
    """The track of each sighting, from 0. `sightings` are in order of time."""
    tracks, alive, count = np.zeros(len(sightings), np.int32), np.zeros(0, OPEN), 0
    for rows in np.split(np.arange(len(sightings)), np.flatnonzero(np.diff(sightings["t"])) + 1) if len(tracks) else ():
        now, t = sightings[rows], sightings["t"][rows[0]]
        alive = alive[t - alive["t"] - 1 <= np.where(alive["alone"], LONGEST_GAP, LONGEST_GAP_IN_CLUMP)]
        old, new = _matched(alive, now, radius)
        seen = np.zeros(len(now), OPEN)
        for name in ("t", "at", "size", "alone", "cut"):
            seen[name] = now[name]
        born = np.setdiff1d(np.arange(len(now)), new)
        seen["track"][born], seen["track"][new] = count + np.arange(len(born)), alive["track"][old]
        step = (now["at"][new] - alive["at"][old]) / (t - alive["t"][old])[:, None]
        seen["velocity"][new] = (step + alive["velocity"][old]) / 2
        tracks[rows], alive, count = (seen["track"], np.concatenate([np.delete(alive, old), seen]), count + len(born))
    return tracks


def _matched(alive: np.ndarray, now: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `alive`, and the rows of `now` that go on from them."""
    if not len(alive):
        return np.zeros(0, int), np.zeros(0, int)
    elapsed = now["t"][0] - alive["t"]
    expected = alive["at"] + INERTIA * alive["velocity"] * elapsed[:, None]
    near = KDTree(expected / radius).sparse_distance_matrix(KDTree(now["at"] / radius), REACH, output_type="ndarray")
    old, new, ends = near["i"], near["j"], np.arange(len(alive))
    unlike = np.nan_to_num(alive["size"][old] - now["size"][new]).clip(-1, 1) ** 2
    costs = near["v"] ** 2 / np.sqrt(elapsed[old]) + SIZE_WEIGHT * unlike + GAP_WEIGHT * (elapsed[old] - 1)
    costs *= np.where(alive["cut"][old] & now["cut"][new], AT_EDGE, 1)
    # Each track may instead go unseen, which has a column of its own. All costs are raised by 1, as 0 means no link.
    entries = (np.r_[costs, np.full(len(alive), REACH**2)] + 1, (np.r_[old, ends], np.r_[new, len(now) + ends]))
    old, new = min_weight_full_bipartite_matching(sparse.csr_array(entries))
    return old[new < len(now)], new[new < len(now)]
