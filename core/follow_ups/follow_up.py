"""What a follow-up is given, and how it is declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from core.images.image import Image
from core.images.info import ImageInfo
from core.progress import Progress
from core.results.stored import Stored
from core.results.summary import FollowUpSummary


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


P = TypeVar("P", bound=Parameters)


@dataclass(frozen=True)
class Task(Generic[P]):
    """One run, which writes its files into `folder`. `outlines` are the user's own, over the first result."""

    results: Sequence[Stored]
    outlines: Image | None
    parameters: P
    folder: Path
    progress: Progress


@dataclass(frozen=True)
class FollowUp:
    """An entry of the table in `core.follow_ups.table`."""

    name: str
    parameters: type[Parameters]
    statistics: type[BaseModel]
    check: Callable[[Sequence[Stored], ImageInfo | None, Any], str | None]
    """Raises UnusableError if the summaries or the outlines' header rule out these parameters. May give a title."""
    function: str
    """`module:name` of a function from Task to Outcome."""

    @property
    def summary(self) -> type[FollowUpSummary]:
        return FollowUpSummary[self.parameters, self.statistics]  # type: ignore[name-defined]
