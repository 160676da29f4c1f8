"""The flow map, and a kymograph along the busiest route."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from scipy import ndimage

from core.results.figures import ORANGE, SKY, panels, show_plane
from core.results.report import Picture
from core.vesicles.flow import Flow, SiteFlow
from core.vesicles.report.traffic import map_panels, picture, show_map, still_frame
from core.vesicles.routes import busiest_routes
from core.vesicles.traffic import Traffic

ARROWS_ACROSS = 60  # More would merge.
KYMOGRAPH_FRAMES = 300
SHOWN_ROUTES = 5


def flow_map(traffic: Traffic, flow: Flow, backdrop: np.ndarray) -> Picture:
    grid, by_site = traffic.movie.grid, flow.by_site()
    arrows, routes, pauses, changes = map_panels(backdrop, 4)
    _draw_arrows(arrows, traffic, by_site)
    for rank, sites in enumerate(_routes(flow)[:SHOWN_ROUTES]):
        _, y, x = grid.centres(sites).T
        routes.plot(x, y, color=SKY if rank else ORANGE, linewidth=1.5, zorder=10 - rank)
        routes.annotate("", (x[-1], y[-1]), (x[-3], y[-3]), arrowprops={"arrowstyle": "->", "color": "white"})
    weights = _over_depth(traffic, by_site, np.ones(len(by_site.sites)))
    weights[weights < 1] = np.nan
    show_map(
        pauses,
        _over_depth(traffic, by_site, by_site.paused) / weights,
        "share of time paused",
        "plasma",
        vmin=0,
        vmax=1,
    )
    change = _over_depth(traffic, by_site, by_site.acceleration) / weights
    limit = np.percentile(np.abs(np.nan_to_num(change[weights > 0])), 95) if (weights > 0).any() else 1
    show_map(changes, change, "speeding up (px/frame²)", "coolwarm", vmin=-limit, vmax=limit)
    caption = (
        "The main directions, coloured by speed; the busiest routes, the first in orange; "
        "where vesicles pause; and where they speed up (red) or slow down (blue)."
    )
    return picture("Flow", caption, arrows)


def _over_depth(traffic: Traffic, by_site: SiteFlow, values: np.ndarray) -> np.ndarray:
    """A YX plane of `values` times the time that vesicles spent at each site, summed over depth."""
    grid = traffic.movie.grid
    weighted = np.bincount(by_site.sites, values * by_site.vesicle_frames, grid.count)
    return grid.painted_planes(weighted).sum(axis=0)


def _draw_arrows(panel: Axes, traffic: Traffic, by_site: SiteFlow) -> None:
    """Those of the busiest site in each square of the picture."""
    grid, info = traffic.movie.grid, traffic.movie.info
    places, side = (grid.centres(by_site.sites)[:, 1:], max(*grid.volume[1:], 3 * ARROWS_ACROSS) / ARROWS_ACROSS)
    order = np.argsort(-by_site.vesicle_frames * (1 - by_site.paused))
    rows = order[np.unique(places[order] // side, axis=0, return_index=True)[1]]
    which, rank = np.nonzero(np.isfinite(by_site.shares[rows]))
    (y, x), (vy, vx) = places[rows[which]].T, by_site.velocities[rows[which], rank].T
    speeds, scale = np.hypot(vy, vx), info.pixel_um and info.interval_s and info.pixel_um / info.interval_s
    if len(speeds):
        style: dict = {"angles": "xy", "scale_units": "xy", "scale": 1 / side, "width": 0.004, "cmap": "spring"}
        shown = panel.quiver(x, y, vx / speeds, vy / speeds, speeds * (scale or 1), **style)
        panel.figure.colorbar(shown, ax=panel, label="µm/s" if scale else "px/frame", shrink=0.85)


def _routes(flow: Flow) -> list[np.ndarray]:
    edges = flow.edges()
    return [np.r_[edges.sources[route], edges.targets[route[-1]]] for route in busiest_routes(edges)]


def kymograph(traffic: Traffic, flow: Flow) -> list[Picture]:
    """None if no route is long enough."""
    if not (routes := _routes(flow)):
        return []
    grid, sites, passages = traffic.movie.grid, routes[0], traffic.passages
    centres = grid.centres(sites)
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(centres, axis=0), axis=1))]
    line = [np.interp(np.arange(along[-1] + 1), along, axis) for axis in centres.T]
    here = passages[np.isin(passages["site"], sites)]
    middle = int(np.median(here["start"])) if len(here) else 0
    first = int(np.clip(middle - KYMOGRAPH_FRAMES // 2, 0, max(len(traffic.movie) - KYMOGRAPH_FRAMES, 0)))
    frames = range(first, min(first + KYMOGRAPH_FRAMES, len(traffic.movie)))
    rows = np.array([_across(still_frame(traffic, t), line) for t in frames])
    rows[~traffic.observed[frames]] = np.nan
    axes = panels(1, 2, 4.5)[1]
    for panel in axes:
        show_plane(panel, rows, aspect="auto", extent=(-0.5, along[-1] + 0.5, frames.stop - 0.5, frames.start - 0.5))
        panel.set_axis_on()
        panel.set(xlabel="along the route (voxels)", ylabel="frame")
    half, boxes = grid.site[2] / 2, []
    for site, x in zip(sites, along, strict=True):
        for start, stop in here[here["site"] == site][["start", "stop"]].tolist():
            boxes.append(
                np.array([(x - half, start), (x + half, start), (x + half, stop), (x - half, stop)]) - (0, 0.5)
            )
    axes[1].add_collection(PolyCollection(boxes, facecolors=ORANGE, alpha=0.45), autolim=False)
    caption = "Along the busiest route: the movie alone, and with the passages of the route's sites in orange."
    return [picture("Kymograph", caption, axes[0])]


def _across(volume: np.ndarray, line: list[np.ndarray]) -> np.ndarray:
    """The mean of the voxels around each point of a line."""
    offsets = np.argwhere(np.ones((3, 3, 3))) - 1
    return np.mean(
        [ndimage.map_coordinates(volume, np.add(line, o[:, None]), order=0, mode="nearest") for o in offsets], axis=0
    )
