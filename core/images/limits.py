"""How large an input may be. Each limit is far above real use, and is checked before the work that it bounds."""

from typing import Any, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from core.errors import UnusableError


class Limits(BaseSettings):
    """The part of the settings that holds for the command line too."""

    model_config = SettingsConfigDict(env_prefix="VESIGRAM_", frozen=True, validate_default=True)

    max_decoded_bytes: int = Field(2**40, gt=0, description="All pixels of an image, once decoded.")
    max_plane_pixels: int = Field(2**28, gt=0, description="One plane, or whatever must be decoded at once.")
    max_files: int = Field(200_000, gt=0, description="Files in a folder, a zip or an upload.")
    max_unzipped_bytes: int = Field(2**37, gt=0, description="All entries of a zip, once expanded.")
    max_zip_ratio: int = Field(500, gt=0, description="How many times a zip may expand, beyond its first GiB.")

    @classmethod
    def read(cls, **given: Any) -> Self:
        """From the environment, with a message for the operator if a setting cannot be used."""
        try:
            return cls(**given)
        except ValidationError as error:
            causes = (
                f"VESIGRAM_{'_'.join(map(str, e['loc'][:1])).upper()}: {e['msg']}." if e["loc"] else f"{e['msg']}."
                for e in error.errors()
            )
            raise UnusableError(" ".join(causes)) from None

    def check(self, name: str, amount: float, what: str) -> None:
        if amount > (limit := getattr(self, name)):
            raise UnusableError(
                f"{what} is {amount:,.0f}, over the limit of {limit:,}. VESIGRAM_{name.upper()} sets it."
            )
