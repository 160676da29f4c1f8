"""ImageJ ROIs as a label image, in as many layers as keep those that overlap whole."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from roifile import ImagejRoi

from core.errors import UnusableError
from core.images.axes import COLOURS
from core.images.image import Image
from core.images.info import ROI_SET, ImageInfo, Sizes
from core.images.roi_shapes import filled, rings_of

UNNAMED = 2**30  # Labels from here up only tell ROIs apart. Those below are the ids in their names.
CELL_ID = re.compile(r"cell[-_ ]?(\d{1,9})(?!\d)", re.IGNORECASE)
SLICE = re.compile(r"(\d{4,5})-.{4,5}-.{4}")  # The ROI Manager's names begin with the slice, if there is one.


def roi_name(t: int, cell: int) -> str:
    """In the ROI Manager's pattern, so that it too finds the frame."""
    return f"{t + 1:04d}-cell-{cell:04d}"


@dataclass(frozen=True)
class _Shape:
    name: str
    label: int
    rings: list[np.ndarray]

    @cached_property
    def box(self) -> np.ndarray:
        """[[left, top], [right, bottom]]"""
        points = np.vstack(self.rings)
        return np.array([np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))], int)


def rois_as_image(rois: list[ImagejRoi], over: ImageInfo | None) -> Image:
    """Of the size of `over`, or else just large enough. Unless some ROI names a frame, it has one."""
    shapes = [_Shape(roi.name, _label(roi.name, n), rings_of(roi)) for n, roi in enumerate(rois)]
    frames = _frames(rois, over)
    width, height = (over.sizes.X, over.sizes.Y) if over else np.max([s.box[1] for s in shapes], axis=0).clip(1)
    by_frame: dict[int, list[_Shape]] = defaultdict(list)
    for t, shape in zip(frames or [0] * len(shapes), shapes, strict=True):
        if over and not ((shape.box[1] > 0) & (shape.box[0] < (width, height))).all():
            raise UnusableError(f"The ROI {shape.name!r} lies outside the image of {width} × {height} pixels.")
        by_frame[t].append(shape)
    layers = {t: _in_layers(each) for t, each in by_frame.items()}

    def plane(t: int, _: int, layer: int) -> np.ndarray:
        labels = np.zeros((height, width), np.int32)
        for shape in layers.get(t, {}).get(layer, []):
            (left, top), (right, bottom) = shape.box.clip(0, (width, height))
            inside = filled([ring - (left, top) for ring in shape.rings], (bottom - top, right - left))
            if not inside.any():
                raise UnusableError(f"The ROI {shape.name!r} holds no pixel. Delete it.")
            labels[top:bottom, left:right][inside] = shape.label
        return labels

    length, depth = over.sizes.T if over and frames else max(by_frame) + 1, max(map(len, layers.values()))
    sizes = Sizes(T=length, Z=1, C=depth, Y=height, X=width)
    return Image(ImageInfo(format=ROI_SET, sizes=sizes, dtype="int32", channels=[*map(str, range(depth))]), plane)


def _label(name: str, index: int) -> int:
    named = CELL_ID.search(name)
    return int(named[1]) if named and int(named[1]) else UNNAMED + index


def _frames(rois: list[ImagejRoi], over: ImageInfo | None) -> list[int]:
    """From 0, or none if no ROI says. Fiji often holds time as slices, or as a stack without axes."""

    def stated(roi: ImagejRoi) -> int:
        if over and over.sizes.T == 1:  # Any other position is that of a channel or a slice.
            return roi.t_position or 1
        named = SLICE.match(roi.name)
        depth = roi.z_position if over is None or over.sizes.Z == 1 else 0
        # Where Fiji shows channels or slices as planes, a plain index may count those too.
        plain = over is None or (over.sizes.Z == 1 and (over.sizes.C == 1 or over.channels == COLOURS))
        return max(roi.t_position, depth) or plain * (roi.position or (int(named[1]) if named else 0))

    numbers = [stated(roi) for roi in rois]
    if over is None or not any(numbers):
        return [max(number, 1) - 1 for number in numbers] if any(numbers) else []
    for roi, number in zip(rois, numbers, strict=True):
        if not 1 <= number <= over.sizes.T:
            cause = f"is in frame {number} of {over.sizes.T}" if number else "does not say its frame, as others do"
            raise UnusableError(f"The ROI {roi.name!r} {cause}. Set its position in the ROI Manager's Properties.")
    return [number - 1 for number in numbers]


def _in_layers(shapes: list[_Shape]) -> dict[int, list[_Shape]]:
    """Each on the first layer where no other has its label or meets its box."""
    boxes, labels = np.array([s.box for s in shapes]), np.array([s.label for s in shapes])
    depths, layers = np.zeros(len(shapes), int), defaultdict(list)
    for n, shape in enumerate(shapes):
        meets = ((boxes[:n, 0] < shape.box[1]) & (shape.box[0] < boxes[:n, 1])).all(axis=1)
        taken = set(depths[:n][meets | (labels[:n] == shape.label)].tolist())
        depths[n] = depth = next(d for d in range(n + 1) if d not in taken)
        layers[depth].append(shape)
    return layers
