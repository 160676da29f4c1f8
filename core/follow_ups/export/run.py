"""An export, by the function of its format."""

import pkgutil

from core.analysis import Outcome
from core.follow_ups.export.models import ExportParameters, ExportStatistics
from core.follow_ups.follow_up import Task


def run(task: Task[ExportParameters]) -> Outcome[ExportStatistics]:
    write = pkgutil.resolve_name(f"core.follow_ups.export.{task.parameters.format}:write")
    return Outcome(ExportStatistics(exported=write(task.results[0], task.folder, task.progress)), [])
