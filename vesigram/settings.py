"""The service's settings, for the commands that need them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from worker.settings import Settings

Data = Annotated[Path | None, typer.Option(help="The service's folder.  [default: vesigram-data]")]


def read_settings(data: Path | None) -> "Settings":
    from worker.settings import Settings

    return Settings.read(data=data) if data else Settings.read()
