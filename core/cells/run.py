"""The cell analysis, from an open image to a result folder."""

import tempfile

from core.analysis import Outcome, Task
from core.cells.analyse import analyse
from core.cells.examples import Examples
from core.cells.frame import read_detection, read_frame
from core.cells.layers import Spool
from core.cells.measures import Measures, measure
from core.cells.parameters import CellParameters, choose_channels
from core.cells.statistics import CellStatistics
from core.cells.summarise import summarise, warnings_about
from core.cells.tables import write_tables
from core.results.masks import write_masks
from core.results.report import Report


def run(task: Task[CellParameters]) -> Outcome[CellStatistics]:
    """Find and measure the cells of every frame, holding the pixels of one frame at a time."""
    info = task.image.info
    channels = choose_channels(info, task.parameters)
    measured, examples = [], Examples(info.sizes.T)
    with tempfile.TemporaryFile(dir=task.folder) as file:
        spool = Spool(file, (info.sizes.Y, info.sizes.X))
        for t in task.progress.over(range(info.sizes.T), "Finding cells"):
            frame = read_frame(task.image, t, channels)
            found = analyse(frame, task.parameters, read_detection(task.masks, t) if task.masks else None)
            measured.append(measure(t, frame, found))
            spool.add(found)
            examples.offer(t, found)
        write_masks(task.folder, task.progress.over(spool.masks(), "Writing masks"), info)
    measures = Measures.joined(measured)
    write_tables(task.folder, measures, info)
    statistics = summarise(measures, info, channels)

    def report() -> Report:
        from core.cells.report import draw_report  # Not at the top: it imports matplotlib.

        return draw_report(task, statistics, measures, examples)

    return Outcome(statistics, warnings_about(statistics, measures, info), report)
