"""The default method: evidence summed along every motion, cut into passages by the paper's dynamic programme."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from core.progress import Progress
from core.threads import in_parallel
from core.vesicles.cell import cell_region
from core.vesicles.discovery import candidates, discoveries, fitted, signals_of
from core.vesicles.evidence.survey import Survey, surveys
from core.vesicles.flow import Flow
from core.vesicles.imaging import ImagingLog
from core.vesicles.motion.presence import Presence, presence
from core.vesicles.movie import Movie
from core.vesicles.occupancy import occupancy
from core.vesicles.parameters import VesicleParameters
from core.vesicles.passages import join_across_windows
from core.vesicles.sites import windows, with_neighbours
from core.vesicles.traffic import Trace, Traffic

CONTEXT = 10  # Frames on either side of a window whose peaks have a say in it.


def analyse(movie: Movie, parameters: VesicleParameters, progress: Progress) -> Traffic:
    """Find every passage of a vesicle through a site."""
    return analyse_windows(
        movie, progress.over(windows(len(movie), parameters.window), "Finding passages"), parameters
    )


def analyse_windows(movie: Movie, spans: Iterable[range], parameters: VesicleParameters) -> Traffic:
    analysed = movie.analysed_sites()
    log, flow, pieces, busiest = ImagingLog(movie), Flow(movie.grid), [], _Busiest()
    # Passing messages is serial, so it runs beside the survey of the next window.
    for survey, present in in_parallel(partial(_presence, movie), with_neighbours(surveys(movie, spans, parameters))):
        occupied = occupancy(present.sightings, movie.grid, survey.window, analysed)
        signals = signals_of(occupied)
        f = fitted(signals)
        pieces.append(candidates(occupied, f, survey.window))
        flow.add(present.moves, survey.window, analysed)
        log.add(survey)
        busiest.offer(occupied.sites, survey.window, signals, f)
    passages, imaging = discoveries(join_across_windows(pieces), parameters.fdr), log.closed()
    active = np.bincount(passages["site"], minlength=movie.grid.count) > 0
    cell = cell_region(movie, imaging, passages)
    return Traffic(movie, active, passages, busiest.trace, imaging.warnings(), cell, imaging, flow)


def _presence(movie: Movie, job: tuple[Survey, list[Survey]]) -> tuple[Survey, Presence]:
    survey, around = job

    def near(times: np.ndarray) -> np.ndarray:
        return (times >= survey.window.start - CONTEXT) & (times < survey.window.stop + CONTEXT)

    peaks = np.concatenate([each.peaks[near(each.peaks["t"])] for each in around])
    frames = np.concatenate([each.frames[near(each.frames)] for each in around])
    return survey, presence(peaks, frames, movie.grid.volume, survey.spot)


class _Busiest:
    """Keeps, for the report, the site and window in which F is high most often."""

    def __init__(self) -> None:
        self._visits = 0
        self._trace: Trace | None = None

    def offer(self, sites: np.ndarray, window: range, signals: np.ndarray, f: np.ndarray) -> None:
        visits = (np.diff(f > 0.9, prepend=False) & (f > 0.9)).sum(axis=1) + f.max(axis=1)
        if visits.max(initial=0) > self._visits:
            row, self._visits = visits.argmax(), visits.max()
            fit = f[row].copy()
            self._trace = Trace(
                int(sites[row]), window, "chance of a vesicle", signals[row, :, None].copy(), fit, fit
            )

    def trace(self) -> Trace:
        assert self._trace is not None, "there is a trace if there is a passage"
        return self._trace
