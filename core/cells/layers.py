"""Label images in layers, so that cells that overlap are each stored whole."""

import pickle
import zlib
from collections.abc import Iterator
from typing import IO

import numpy as np

from core.cells.analyse import Segmentation
from core.cells.patch import Patch
from core.results.masks import Mask

Layer = dict[int, Patch]


def in_layers(patches: Layer, shape: tuple[int, ...]) -> list[Layer]:
    """Each labelled patch on the first layer where it meets no other."""
    layers: list[Layer] = []
    taken: list[np.ndarray] = []
    for label, patch in patches.items():
        free = next((i for i, plane in enumerate(taken) if not patch.under(plane).any()), len(taken))
        if free == len(taken):
            layers.append({})
            taken.append(np.zeros(shape, bool))
        layers[free][label] = patch
        taken[free][patch.box] |= patch.mask
    return layers


class Spool:
    """Holds each frame's patches in a temporary file until the last frame settles the number of layers."""

    def __init__(self, file: IO[bytes], shape: tuple[int, int]) -> None:
        self._file, self._shape = file, shape
        self._records: list[tuple[int, int]] = []
        self._layers, self._greatest_label = 1, 0

    def add(self, found: Segmentation) -> None:
        layers = in_layers({cell.id: cell.body for cell in found.cells}, self._shape)
        nuclei = {cell.id: cell.nucleus for cell in found.cells}
        nuclei |= enumerate(found.nuclei_without_cell, max(nuclei, default=0) + 1)
        self._layers = max(self._layers, len(layers))
        self._greatest_label = max([self._greatest_label, *nuclei])
        record = zlib.compress(pickle.dumps((layers, nuclei)), 1)
        self._records.append((self._file.tell(), len(record)))
        self._file.write(record)

    def masks(self) -> list[Mask]:
        """The images `cells` (TCYX) and `nuclei` (TYX), painted a plane at a time as they are written."""
        frames = len(self._records)
        padded = ((layers + [{}] * self._layers)[: self._layers] for layers, _ in self._frames())
        cells = (self._painted(layer) for layers in padded for layer in layers)
        nuclei = (self._painted(layer) for _, layer in self._frames())
        return [
            Mask("cells", "TCYX", (frames, self._layers, *self._shape), self._dtype, cells),
            Mask("nuclei", "TYX", (frames, *self._shape), self._dtype, nuclei),
        ]

    @property
    def _dtype(self) -> np.dtype:
        return np.promote_types(np.uint16, np.min_scalar_type(self._greatest_label))

    def _frames(self) -> Iterator[tuple[list[Layer], Layer]]:
        for offset, size in self._records:
            self._file.seek(offset)
            yield pickle.loads(zlib.decompress(self._file.read(size)))

    def _painted(self, layer: Layer) -> np.ndarray:
        plane = np.zeros(self._shape, self._dtype)
        for label, patch in layer.items():
            plane[patch.box][patch.mask] = label
        return plane
