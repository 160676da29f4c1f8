"""The vesicles analysis, from an image to its result files."""

from core.analysis import Outcome, Task
from core.results.report import Report
from core.vesicles import paper
from core.vesicles.movie import Movie
from core.vesicles.output import summarise, write_maps, write_tables
from core.vesicles.parameters import VesicleParameters
from core.vesicles.statistics import VesicleStatistics


def run(task: Task[VesicleParameters]) -> Outcome[VesicleStatistics]:
    movie = Movie.of(task.image, task.masks, task.parameters)
    traffic = paper.analyse(movie, task.parameters, task.progress)
    for write in task.progress.over([write_tables, write_maps], "Writing results"):
        write(task.folder, traffic)
    statistics = summarise(traffic)

    def report() -> Report:
        from core.vesicles.report import draw  # matplotlib is slow to import.

        return draw(traffic, statistics, task.parameters)

    return Outcome(statistics, traffic.warnings, report)
