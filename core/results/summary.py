"""summary.json, the one file that every result has."""

from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from core.images.info import ImageInfo

FORMAT_VERSION = 1

P = TypeVar("P", bound=BaseModel)
S = TypeVar("S", bound=BaseModel)


class Input(ImageInfo):
    """The analysed image, as `inspect` shows it."""

    files: list[str]
    checksum: str = Field(description="SHA-256 of the file or, for several, of their sorted digests.")


class Summary(BaseModel, Generic[P, S]):
    """The numbers of a result, and all that is needed to reproduce them."""

    format_version: int = FORMAT_VERSION
    analysis: str
    software_version: str
    labels: dict[str, str]
    input: Input
    parameters: P
    warnings: list[str]
    statistics: S
