"""Any result folder, with its summary checked against its analysis's model."""

import json
from pathlib import Path

from pydantic import ValidationError

from core.analyses import ANALYSES
from core.errors import UnusableError
from core.follow_ups.table import FOLLOW_UPS
from core.results.stored import Stored
from core.results.summary import FORMAT_VERSION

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
