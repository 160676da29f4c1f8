"""Every setting of the service."""

from pathlib import Path

from pydantic import Field, field_validator
from sqlalchemy import URL

from core.images.limits import Limits


class Settings(Limits):
    """Read from `VESIGRAM_*` environment variables. A URL left unset points into `data`."""

    data: Path = Field(Path("vesigram-data"), description="The folder for all that the service keeps.")
    database_url: str | None = Field(None, description="SQLAlchemy URL of the job table.")
    broker_url: str | None = Field(None, description="Celery broker URL.")
    storage_url: str | None = Field(None, pattern="^file:///", description="Where uploads and results go.")
    max_upload_bytes: int = Field(2**37, gt=0, description="The body of one request.")
    read_s: float = Field(60, gt=0, description="How long reading a file's headers or one plane may take.")
    concurrency: int = Field(1, ge=1, description="Jobs at once. One job already uses every core.")
    lease_s: float = Field(20, ge=1, description="How long a silent worker keeps its job.")
    max_attempts: int = Field(3, ge=1, description="A job fails when this many attempts have been lost.")
    reap_s: float = Field(2, gt=0, description="Time between the reaper's rounds.")
    ring_again_s: float = Field(30, gt=0, description="How long a queued job waits for another message.")

    @field_validator("data")
    @classmethod
    def _absolute(cls, data: Path) -> Path:
        return data.expanduser().resolve()

    @property
    def database(self) -> str:
        return self.database_url or self._sqlite("jobs.sqlite")

    @property
    def broker(self) -> str:
        # A file of its own: every poll of the broker takes SQLite's write lock.
        return self.broker_url or f"sqla+{self._sqlite('broker.sqlite')}"

    @property
    def storage(self) -> str:
        return self.storage_url or (self.data / "files").as_uri()

    @property
    def scratch(self) -> Path:
        return self.data / "scratch"

    def environment(self) -> dict[str, str]:
        """The variables that give another process these settings."""
        values = self.model_dump(exclude_none=True)
        return {f"VESIGRAM_{name.upper()}": str(value) for name, value in values.items()}

    def _sqlite(self, name: str) -> str:
        return URL.create("sqlite", database=str(self.data / name)).render_as_string()
