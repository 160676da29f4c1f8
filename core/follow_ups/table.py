"""The table of follow-ups, and the reading of any result."""

import json
from pathlib import Path

from pydantic import ValidationError

from core.analyses import ANALYSES
from core.errors import UnusableError
from core.follow_ups.compare.design import design_of
from core.follow_ups.compare.models import CompareParameters, CompareStatistics
from core.follow_ups.export.models import ExportParameters, ExportStatistics, check_export
from core.follow_ups.follow_up import FollowUp
from core.follow_ups.score.models import ScoreParameters, ScoreStatistics, check_score
from core.results.stored import Stored
from core.results.summary import FORMAT_VERSION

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
SUMMARIES = {name: each.summary for table in (ANALYSES, FOLLOW_UPS) for name, each in table.items()}


def open_result(name: str, folder: Path) -> Stored:
    """Messages call it `name`."""
    try:
        written = json.loads((folder / "summary.json").read_bytes())
        if written["format_version"] > FORMAT_VERSION:
            raise UnusableError(f"{name} was written by a later vesigram. Upgrade this one.")
        return Stored(name, folder, SUMMARIES[written["analysis"]].model_validate(written))
    except OSError as error:
        raise UnusableError(f"{name} is no result folder. Its summary.json: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except ValueError as error:
        cause = str(error)
    except (KeyError, TypeError):
        cause = "it names no analysis of ours"
    raise UnusableError(f"The summary.json of {name} is not as vesigram wrote it ({cause}).")
