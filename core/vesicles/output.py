"""Traffic as statistics, tables and masks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from core.results.masks import Mask, write_masks
from core.results.tables import calibrated, write_table
from core.vesicles.movie import Movie
from core.vesicles.passages import sojourns
from core.vesicles.statistics import Histogram, VesicleStatistics
from core.vesicles.traffic import Traffic


def summarise(traffic: Traffic) -> VesicleStatistics:
    lengths, interval = sojourns(traffic.passages), traffic.movie.info.interval_s
    mean = float(lengths.mean()) if len(lengths) else None
    return VesicleStatistics(
        site_voxels=traffic.movie.grid.site,
        sites=int(traffic.movie.analysed_sites().sum()),
        active_sites=int(traffic.active.sum()),
        passages=len(lengths),
        mean_sojourn_frames=mean,
        mean_sojourn_s=mean and interval and mean * interval,
        frequency_histogram=_histogram(traffic.counts[traffic.active]),
        sojourn_histogram=_histogram(lengths),
    )


def _histogram(values: np.ndarray) -> Histogram:
    distinct, counts = np.unique(values, return_counts=True)
    return Histogram(values=distinct.tolist(), counts=counts.tolist())


def write_tables(folder: Path, traffic: Traffic) -> None:
    movie, passages, interval = traffic.movie, traffic.passages, traffic.movie.info.interval_s
    write_table(
        folder / "passages.csv",
        _site_indices(movie, passages["site"])
        | {"start": passages["start"], "stop": passages["stop"], "sojourn_frames": sojourns(passages)}
        | calibrated("start_s", passages["start"], interval)
        | calibrated("sojourn_s", sojourns(passages), interval)
        | {"amplitude": passages["amplitude"]}
        | {"cut_by_start": passages["start"] == 0, "cut_by_end": passages["stop"] == len(movie)},
    )
    sites = np.flatnonzero(traffic.active)
    frequency, sojourn = traffic.counts[sites] / len(movie), traffic.mean_sojourns[sites]
    write_table(
        folder / "sites.csv",
        _site_indices(movie, sites)
        | _site_centres(movie, sites)
        | {"passages": traffic.counts[sites], "frequency_per_frame": frequency}
        | calibrated("frequency_per_s", frequency, interval and 1 / interval)
        | {"mean_sojourn_frames": sojourn}
        | calibrated("mean_sojourn_s", sojourn, interval),
    )


def _site_indices(movie: Movie, sites: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(("site_z", "site_y", "site_x"), np.unravel_index(sites, movie.grid.shape), strict=True))


def _site_centres(movie: Movie, sites: np.ndarray) -> dict[str, np.ndarray]:
    z, y, x = movie.grid.centres(sites).T
    return (
        {"z_px": z, "y_px": y, "x_px": x}
        | calibrated("z_um", z, movie.info.z_step_um)
        | calibrated("y_um", y, movie.info.pixel_um)
        | calibrated("x_um", x, movie.info.pixel_um)
    )


def write_maps(folder: Path, traffic: Traffic) -> None:
    movie, grid = traffic.movie, traffic.movie.grid
    maps = {
        "activity": traffic.active.astype(np.uint8),
        "frequency": (traffic.counts / len(movie)).astype(np.float32),
        "sojourn": np.nan_to_num(traffic.mean_sojourns).astype(np.float32),
    }
    still = [Mask.of(name, "ZYX", grid.painted(values)) for name, values in maps.items()]
    moving = Mask("passages", "TZYX", (len(movie), *grid.volume), np.uint8, _passage_planes(traffic))
    write_masks(folder, [*still, moving], movie.info)


def _passage_planes(traffic: Traffic) -> Iterator[np.ndarray]:
    passages, held = traffic.passages, np.zeros(traffic.movie.grid.count, np.uint8)
    frames = np.arange(1, len(traffic.movie))

    def sites_by_frame(event: str) -> list[np.ndarray]:
        order = np.argsort(passages[event])
        return np.split(
            passages["site"][order], np.searchsorted(passages[event][order], np.r_[frames, frames[-1] + 1])
        )

    for entered, left in zip(sites_by_frame("start")[:-1], sites_by_frame("stop"), strict=False):
        held[left], held[entered] = 0, 1
        yield from traffic.movie.grid.painted(held)
