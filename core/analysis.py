"""What an analysis is given, what it returns, and how it is declared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from core.comparable import Comparable
from core.errors import UnusableError
from core.images.image import Image
from core.images.info import ImageInfo, ReadOptions
from core.progress import Progress
from core.results.report import Report
from core.results.summary import Summary

P = TypeVar("P", bound=ReadOptions)
S = TypeVar("S", bound=BaseModel)
M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Task(Generic[P]):
    """One run. The analysis writes its tables and masks.zip into `folder`."""

    image: Image
    masks: Image | None
    parameters: P
    folder: Path
    progress: Progress = field(default_factory=Progress)


@dataclass(frozen=True)
class Outcome(Generic[S]):
    """`report` is called only if a report is wanted, while the image is still open."""

    statistics: S
    warnings: list[str]
    report: Callable[[], Report] | None = None


@dataclass(frozen=True)
class View:
    """A detail of a result that is worked out on request, for the viewer."""

    name: str
    query: type[BaseModel]
    answer: type[BaseModel]
    function: str
    """`module:name` of a function of the stored result and the query, and then the image if it is needed."""
    needs_image: bool = False


@dataclass(frozen=True)
class Analysis:
    """An entry of the table in `core.analyses`."""

    name: str
    description: str
    parameters: type[ReadOptions]
    statistics: type[BaseModel]
    check: Callable[[ImageInfo, ImageInfo | None, Any], None]
    """Raises UnusableError if the headers of the image and the masks rule out these parameters."""
    function: str
    """`module:name` of a function from Task to Outcome. A name, so that the API need not import numba."""
    example: str
    """`module:name` of a function that simulates a TIFF at a path and returns its true statistics."""

    comparable: Callable[[Summary], Comparable]
    views: Sequence[View] = ()

    @property
    def summary(self) -> type[Summary]:
        return Summary[self.parameters, self.statistics]  # type: ignore[name-defined]

    def parse(self, values: Mapping[str, Any]) -> ReadOptions:
        """The parameters that `values` set, from JSON or from the command line's strings."""
        return parse_options(self.parameters, values)


def parse_options(model: type[M], values: Mapping[str, Any]) -> M:
    """Validate `values`, turning pydantic's list of errors into one message for a user."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise UnusableError(" ".join(_explain(problem, model) for problem in error.errors())) from None


def _explain(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"{message}."
    name = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        return f"Unknown parameter '{name}'. The parameters are: {', '.join(model.model_fields)}."
    return f"Parameter '{name}' cannot be {problem['input']!r}: {message[0].lower()}{message[1:]}."
