"""The table of follow-ups."""

from core.follow_ups.compare.design import design_of
from core.follow_ups.compare.models import CompareParameters, CompareStatistics
from core.follow_ups.export.models import ExportParameters, ExportStatistics, check_export
from core.follow_ups.follow_up import FollowUp
from core.follow_ups.score.models import ScoreParameters, ScoreStatistics, check_score

FOLLOW_UPS = {
    each.name: each
    for each in (
        FollowUp(
            name="compare",
            parameters=CompareParameters,
            statistics=CompareStatistics,
            check=lambda results, _, parameters: design_of(results, parameters).title,
            function="core.follow_ups.compare.run:run",
        ),
        FollowUp("score", ScoreParameters, ScoreStatistics, check_score, "core.follow_ups.score.run:run"),
        FollowUp("export", ExportParameters, ExportStatistics, check_export, "core.follow_ups.export.run:run"),
    )
}
