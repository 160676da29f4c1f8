"""The method as Bechar and Trubuil print it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from core.progress import Progress
from core.threads import in_parallel
from core.vesicles import activity, hills
from core.vesicles.movie import Movie
from core.vesicles.noise import signal_noise, site_noise
from core.vesicles.parameters import VesicleParameters
from core.vesicles.partition import Fit, Parts, partition
from core.vesicles.passages import join_across_windows, passages_of
from core.vesicles.penalty import birge_massart
from core.vesicles.sites import Packets, windows
from core.vesicles.traffic import Traffic

PAPER_H = 6  # of the 27 signals of a site
SITES_PER_TASK = 1024  # About 30 ms of work for a thread.
HILL_SIGMAS = 3  # A hill is insignificant below this many standard errors of the smallest part's mean.
MOSTLY_ACTIVE = 0.8
BLEACHING_WARNING = "Most sites are active. The published method takes bleaching, flicker, drift or a blank frame for traffic."


def analyse(movie: Movie, parameters: VesicleParameters, progress: Progress) -> Traffic:
    """Find every passage of a vesicle through a site."""
    active, pieces = np.zeros(movie.grid.count, bool), []
    for window in progress.over(windows(len(movie), parameters.window), "Partitioning sites"):
        batches = _active_packets(movie, window, parameters.alpha)
        for sites, passages in in_parallel(partial(_passages, window, parameters), batches):
            active[sites] = True
            pieces.append(passages)
    warnings = [BLEACHING_WARNING] if active.sum() > MOSTLY_ACTIVE * movie.analysed_sites().sum() else []
    return Traffic(movie, active, join_across_windows(pieces), partial(_explain, movie, parameters), warnings)


def _active_packets(movie: Movie, window: range, alpha: float) -> Iterator[Packets]:
    """The sites that pass the activity test, in batches of one shape."""
    frames, analysed = np.stack(list(in_parallel(movie.frame, window))), movie.analysed_sites()

    def active_in(row: tuple[int, int]) -> list[Packets]:
        kept = []
        for packets in movie.grid.packets(frames, row):
            with np.errstate(invalid="ignore"):  # Sites with NaN or infinity are never active.
                passed = activity.active(packets.signals, signal_noise(packets.signals), alpha)
            passed &= analysed[packets.sites]
            kept.append(Packets(packets.sites[passed], packets.signals[..., passed]))
        return kept

    waiting: dict[int, list[Packets]] = defaultdict(list)
    for row in in_parallel(active_in, movie.grid.rows()):
        for packets in row:
            alike = waiting[packets.signals.shape[1]]
            alike.append(packets)
            if sum(len(p.sites) for p in alike) >= SITES_PER_TASK:
                yield Packets.joined(waiting.pop(packets.signals.shape[1]))
    yield from map(Packets.joined, waiting.values())


def _passages(
    window: range, parameters: VesicleParameters, packets: Packets
) -> tuple[np.ndarray, np.ndarray]:
    sigmas, parts = site_noise(signal_noise(packets.signals)), _parts(packets.signals, parameters)
    f = _fit(packets.signals, sigmas, parameters).high
    if parameters.threshold is None:
        found = hills.watershed(f, HILL_SIGMAS * sigmas / (parts.shortest * parts.fewest_signals) ** 0.5)
    else:
        found = hills.runs(f > parameters.threshold)
    return packets.sites, passages_of(found, packets.sites, window.start, f - f.min(axis=1, keepdims=True))


def _fit(signals: np.ndarray, sigmas: np.ndarray, parameters: VesicleParameters) -> Fit:
    parts = _parts(signals, parameters)
    frames, voxels, _ = signals.shape
    penalty = birge_massart(frames, voxels, parts, parameters.penalty_k, parameters.penalty_theta)
    return partition(signals, sigmas, parts, penalty)


def _parts(signals: np.ndarray, parameters: VesicleParameters) -> Parts:
    frames, voxels, _ = signals.shape
    fewest = parameters.fewest_signals or max(1, round(PAPER_H * voxels / activity.PAPER_SIGNALS))
    return Parts(parameters.shortest, parameters.longest or frames, fewest)


def _explain(movie: Movie, parameters: VesicleParameters, site: int, window: range) -> tuple[np.ndarray, Fit]:
    signals = np.array([movie.frame(t)[movie.grid.voxels_of(site)].ravel() for t in window], np.float32)
    packet = signals[..., None]
    return signals, _fit(packet, site_noise(signal_noise(packet)), parameters)
