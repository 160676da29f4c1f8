"""The table of analyses. The command line, the routes and OpenAPI all come from it."""

from core.analysis import Analysis
from core.cells.comparable import comparable_cells
from core.cells.parameters import CellParameters, check_cells
from core.cells.statistics import CellStatistics
from core.cells.views.models import CELL_VIEWS
from core.errors import UnusableError
from core.vesicles.comparable import comparable_vesicles
from core.vesicles.parameters import VesicleParameters, check_vesicles
from core.vesicles.statistics import VesicleStatistics
from core.vesicles.views.models import VESICLE_VIEWS

ANALYSES = {
    analysis.name: analysis
    for analysis in (
        Analysis(
            name="vesicles",
            description="Where, how often and how long vesicles pass in a 3D+T or 2D+T movie.",
            parameters=VesicleParameters,
            statistics=VesicleStatistics,
            check=check_vesicles,
            function="core.vesicles.run:run",
            example="core.vesicles.demo:example",
            comparable=comparable_vesicles,
            views=VESICLE_VIEWS,
        ),
        Analysis(
            name="cells",
            description="Whole outlines of overlapping cells in frames that show nuclei and cell bodies.",
            parameters=CellParameters,
            statistics=CellStatistics,
            check=check_cells,
            function="core.cells.run:run",
            example="core.cells.demo:example",
            comparable=comparable_cells,
            views=CELL_VIEWS,
        ),
    )
}


def analysis_named(name: str) -> Analysis:
    if name not in ANALYSES:
        raise UnusableError(no_such_analysis(name))
    return ANALYSES[name]


def no_such_analysis(name: str) -> str:
    return f"There is no analysis '{name}'. The analyses are: {', '.join(ANALYSES)}."
