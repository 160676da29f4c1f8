"""The pixels of an ImageJ ROI. Its coordinates are (x, y), with whole numbers on the edges of pixels."""

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from core.errors import UnusableError

AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
CURVE_POINTS = 360


def rings_of(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.roitype not in AREAS or roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        raise UnusableError(f"The ROI {roi.name!r} is a line, a point or a text, not an area. Delete it.")
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL) and not roi.composite:
        size = np.array([roi.right - roi.left, roi.bottom - roi.top])
        corner = size if roi.roitype == ROI_TYPE.OVAL else np.minimum(size, roi.rounded_rect_arc_size)
        return [_rounded(np.array([roi.left, roi.top]), size, corner)]
    try:
        rings = [np.asarray(ring, float) for ring in roi.coordinates(multi=True)]
    except NotImplementedError:
        raise UnusableError(f"The ROI {roi.name!r} has curves. Use Edit > Selection > Interpolate.") from None
    if not rings or not all(len(ring) and np.isfinite(ring).all() for ring in rings):
        raise UnusableError(f"The ROI {roi.name!r} has no outline. Delete it.")
    return [_spline(rings[0])] if roi.options & ROI_OPTIONS.SPLINE_FIT else rings


def _rounded(origin: np.ndarray, size: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """A rectangle whose corners are the quarters of an ellipse of the size `corner`."""
    angles = (np.arange(CURVE_POINTS) + 0.5) * 2 * np.pi / CURVE_POINTS
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return origin + (size + corner * circle + (size - corner) * np.sign(circle)) / 2


def _spline(points: np.ndarray) -> np.ndarray:
    """The file holds only the knots. ImageJ spaces them by the root of their distance."""
    from scipy.interpolate import CubicSpline  # Slow to import, and seldom needed.

    closed = np.vstack([points, points[:1]])
    knots = np.r_[0, np.cumsum(np.sqrt(np.hypot(*np.diff(closed, axis=0).T)).clip(1e-3))]
    return CubicSpline(knots, closed, bc_type="periodic")(np.linspace(0, knots[-1], 20 * len(points)))


def filled(rings: list[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """The pixels whose centres lie within an odd number of rings."""
    (x0, y0), (x1, y1) = np.vstack(rings).T, np.vstack([np.roll(ring, -1, axis=0) for ring in rings]).T
    centres = np.arange(shape[0])[:, None] + 0.5
    rows, edges = np.nonzero((y0 < centres) != (y1 < centres))
    x = x0[edges] + (rows + 0.5 - y0[edges]) * (x1 - x0)[edges] / (y1 - y0)[edges]
    crossings = np.zeros((shape[0], shape[1] + 1), np.int32)
    np.add.at(crossings, (rows, np.floor(x + 0.5).clip(0, shape[1]).astype(int)), 1)
    return crossings.cumsum(axis=1)[:, :-1] % 2 == 1
