"""A volume moved by a fraction of a voxel."""

import numpy as np
from numba import njit

OVERHANG = 0.15  # voxels. So little beyond the edge, the edge's own value will do.


def shifted(volume: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """`volume` sampled at each voxel + `shift`, by cubic interpolation. NaN where that is out of view."""
    for axis in np.flatnonzero(shift):
        length = volume.shape[axis]
        places = np.arange(length) + shift[axis]
        taps = (np.floor(places).astype(int)[:, None] + np.arange(-1, 3)).clip(0, length - 1)
        outside = np.abs(places - (length - 1) / 2) > (length - 1) / 2 + OVERHANG
        weights = np.where(outside[:, None], np.float32(np.nan), cubic_weights(shift[axis]))
        blocks = np.ascontiguousarray(volume).reshape(int(np.prod(volume.shape[:axis])), length, -1)
        volume = _mixed(blocks, taps.astype(np.uint32), weights).reshape(volume.shape)
    return volume


def cubic_weights(shift: float) -> np.ndarray:
    """Of the four voxels around a point, by Lagrange's formula."""
    a, b, c, d = shift % 1 - np.arange(-1, 3)
    return np.array([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6], np.float32)


@njit(cache=True, nogil=True)
def _mixed(blocks: np.ndarray, taps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the middle axis."""
    result = np.empty_like(blocks)
    for block in range(len(blocks)):
        for i in range(len(taps)):
            a, b, c, d = taps[i, 0], taps[i, 1], taps[i, 2], taps[i, 3]
            p, q, r, s = weights[i, 0], weights[i, 1], weights[i, 2], weights[i, 3]
            for x in range(blocks.shape[2]):
                near = q * blocks[block, b, x] + r * blocks[block, c, x]
                result[block, i, x] = near + p * blocks[block, a, x] + s * blocks[block, d, x]
    return result
