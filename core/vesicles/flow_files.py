"""The traffic graph as flow.csv, edges.csv, routes.csv and traffic.graphml."""

from pathlib import Path

import numpy as np

from core.results.graphml import write_graphml
from core.results.tables import calibrated, write_table
from core.vesicles.flow import SiteFlow
from core.vesicles.movie import Movie
from core.vesicles.routes import busiest_routes
from core.vesicles.tables import site_centres, site_indices
from core.vesicles.traffic import Traffic

Columns = dict[str, np.ndarray]


def write_flow(folder: Path, traffic: Traffic) -> None:
    if traffic.flow is None:
        return
    movie, edges = traffic.movie, traffic.flow.edges()
    write_table(folder / "flow.csv", _site_columns(movie, traffic.flow.by_site()))
    edge_columns = {"crossings": edges.crossings} | _velocity_columns(movie, edges.velocities)
    joined = site_indices(movie, edges.sources, "from") | site_indices(movie, edges.targets, "to") | edge_columns
    write_table(folder / "edges.csv", joined)
    routes = busiest_routes(edges)
    steps = [(rank, step, edge) for rank, route in enumerate(routes) for step, edge in enumerate(route)]
    ranks, places, rows = np.array(steps, int).reshape(-1, 3).T
    write_table(folder / "routes.csv", {"route": ranks, "step": places} | {k: v[rows] for k, v in joined.items()})
    sites = np.union1d(edges.sources, edges.targets)
    nodes = site_indices(movie, sites) | site_centres(movie, sites) | {"passages": traffic.counts[sites]}
    write_graphml(folder / "traffic.graphml", sites, nodes, (edges.sources, edges.targets), edge_columns)


def _site_columns(movie: Movie, flow: SiteFlow) -> Columns:
    pixel, interval = movie.info.pixel_um, movie.info.interval_s
    columns = site_indices(movie, flow.sites) | site_centres(movie, flow.sites)
    columns |= {"vesicle_frames": flow.vesicle_frames, "paused_share": flow.paused}
    columns |= {"acceleration_px_per_frame2": flow.acceleration}
    columns |= calibrated("acceleration_um_per_s2", flow.acceleration, pixel and interval and pixel / interval**2)
    for rank, name in enumerate(("main", "second")):
        lobe = _velocity_columns(movie, flow.velocities[:, rank]) | {"share": flow.shares[:, rank]}
        columns |= {f"{name}_{key}": values for key, values in lobe.items()}
    return columns


def _velocity_columns(movie: Movie, velocities: np.ndarray) -> Columns:
    """Directions are anticlockwise on screen from x."""
    (vy, vx), pixel, interval = velocities.T, movie.info.pixel_um, movie.info.interval_s
    columns = {"direction_deg": np.degrees(np.arctan2(-vy, vx)), "speed_px_per_frame": np.hypot(vy, vx)}
    return columns | calibrated("speed_um_per_s", np.hypot(vy, vx), pixel and interval and pixel / interval)
