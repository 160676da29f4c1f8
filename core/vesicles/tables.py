"""passages.csv, sites.csv and frames.csv."""

from pathlib import Path

import numpy as np

from core.results.tables import calibrated, write_table
from core.vesicles.imaging import Imaging
from core.vesicles.movie import Movie
from core.vesicles.passages import sojourns
from core.vesicles.traffic import Traffic


def write_tables(folder: Path, traffic: Traffic) -> None:
    movie, passages, interval = traffic.movie, traffic.passages, traffic.movie.info.interval_s
    write_table(
        folder / "passages.csv",
        site_indices(movie, passages["site"])
        | {"start": passages["start"], "stop": passages["stop"], "sojourn_frames": sojourns(passages)}
        | calibrated("start_s", passages["start"], interval)
        | calibrated("sojourn_s", sojourns(passages), interval)
        | {"amplitude": passages["amplitude"], "chance_false": passages["doubt"]}
        | dict(zip(("cut_by_start", "cut_by_end"), traffic.cuts, strict=True)),
    )
    sites = np.flatnonzero(traffic.active)
    frequency, sojourn = traffic.frequencies[sites], traffic.mean_sojourns[sites]
    write_table(
        folder / "sites.csv",
        site_indices(movie, sites)
        | site_centres(movie, sites)
        | {"passages": traffic.counts[sites], "frequency_per_frame": frequency}
        | calibrated("frequency_per_s", frequency, interval and 1 / interval)
        | {"mean_sojourn_frames": sojourn}
        | calibrated("mean_sojourn_s", sojourn, interval),
    )
    if traffic.imaging:
        write_table(folder / "frames.csv", _frames(traffic.imaging))


def _frames(imaging: Imaging) -> dict[str, np.ndarray]:
    frames = np.arange(len(imaging.blank))
    return (
        {"frame": frames}
        | calibrated("time_s", frames, imaging.movie.info.interval_s)
        | {"blank": imaging.blank, "light": imaging.light}
        | {f"drift_{name}": column for name, column in _places(imaging.movie, imaging.drift).items()}
    )


def site_indices(movie: Movie, sites: np.ndarray, prefix: str = "site") -> dict[str, np.ndarray]:
    indices = np.unravel_index(sites, movie.grid.shape)
    return {f"{prefix}_{axis}": index for axis, index in zip("zyx", indices, strict=True)}


def site_centres(movie: Movie, sites: np.ndarray) -> dict[str, np.ndarray]:
    return _places(movie, movie.grid.centres(sites))


def _places(movie: Movie, points: np.ndarray) -> dict[str, np.ndarray]:
    z, y, x = points.T
    return (
        {"z_px": z, "y_px": y, "x_px": x}
        | calibrated("z_um", z, movie.info.z_step_um)
        | calibrated("y_um", y, movie.info.pixel_um)
        | calibrated("x_um", x, movie.info.pixel_um)
    )
