"""The default method: evidence summed along every motion, cut into passages by the paper's dynamic programme."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from core.progress import Progress
from core.threads import in_parallel
from core.vesicles.cell import cell_region
from core.vesicles.discovery import candidates, discoveries, fitted, signals_of
from core.vesicles.evidence.peaks import Peaks
from core.vesicles.evidence.survey import Survey, surveys
from core.vesicles.flow import Flow
from core.vesicles.imaging import ImagingLog
from core.vesicles.motion.presence import presence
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
    log, flow, pieces, busiest = ImagingLog(movie), Flow(movie.grid), [], None
    # Passing messages is serial, so it runs beside the survey of the next window.
    for found in in_parallel(
        partial(_findings, movie, analysed), with_neighbours(surveys(movie, spans, parameters))
    ):
        pieces.append(found.candidates)
        flow.add(found.moves, found.survey.window, analysed)
        log.add(found.survey)
        busiest = max(
            filter(None, (busiest, found.trace)), key=lambda trace: _business(trace.high), default=None
        )
    passages, imaging = discoveries(join_across_windows(pieces), parameters.fdr), log.closed()
    active = np.bincount(passages["site"], minlength=movie.grid.count) > 0
    cell = cell_region(movie, imaging, passages)
    warnings = imaging.warnings()
    if movie.region is None and not cell.all():
        warnings.append(
            f"Rates refer to the cell as estimated, {cell.mean():.0%} of the image. A mask overrides that."
        )
    return Traffic(movie, active, passages, lambda: busiest, warnings, cell, imaging, flow)


@dataclass(frozen=True)
class _Findings:
    survey: Survey
    candidates: np.ndarray
    moves: np.ndarray
    trace: Trace | None


def _findings(movie: Movie, analysed: np.ndarray, job: tuple[Survey, list[Survey]]) -> _Findings:
    survey, around = job
    present = presence(*_in_context(survey, around), movie.grid.volume, survey.spot)
    occupied = occupancy(present.sightings, movie.grid, survey.window, analysed)
    signals = signals_of(occupied)
    f = fitted(signals)
    trace = _busiest(occupied.sites, survey.window, signals, f) if len(f) else None
    return _Findings(survey, candidates(occupied, f, survey.window), present.moves, trace)


def _in_context(survey: Survey, around: list[Survey]) -> tuple[Peaks, np.ndarray]:
    def near(times: np.ndarray) -> np.ndarray:
        return (times >= survey.window.start - CONTEXT) & (times < survey.window.stop + CONTEXT)

    peaks = np.concatenate([each.peaks.rows[near(each.peaks.rows["t"])] for each in around])
    return Peaks(peaks, survey.peaks.least), np.concatenate(
        [each.frames[near(each.frames)] for each in around]
    )


def _busiest(sites: np.ndarray, window: range, signals: np.ndarray, f: np.ndarray) -> Trace:
    row = _business(f).argmax()
    return Trace(
        int(sites[row]), window, "chance of a vesicle", signals[row, :, None].copy(), *2 * [f[row].copy()]
    )


def _business(f: np.ndarray) -> np.ndarray:
    """Greater for a site that F leaves and reaches its top more often."""
    return (np.diff(f) ** 4).sum(axis=-1)
