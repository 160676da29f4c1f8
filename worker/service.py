"""The database, the storage and the broker, opened together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import kombu.exceptions
import sqlalchemy.exc
from sqlalchemy import Engine, select
from sqlalchemy.orm import Session, sessionmaker

from core.errors import UnusableError
from worker.broker import Broker
from worker.database import alone, connect, migrate
from worker.readers import Readers
from worker.settings import Settings
from worker.storage import Storage
from worker.tables import Dataset, Job


@dataclass(frozen=True)
class Service:
    """All that the API and the workers share."""

    settings: Settings
    sessions: sessionmaker[Session]
    storage: Storage
    broker: Broker
    readers: Readers
    owner: str | None = None
    """If set, `worker.records` finds that owner's records alone. Every request of the API has it set."""

    def ping_database(self) -> None:
        with self.sessions() as session:
            session.execute(select(1))


@contextmanager
def open_service(settings: Settings) -> Iterator[Service]:
    """Create or upgrade whatever `settings` point to."""
    try:
        settings.scratch.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UnusableError(f"Cannot keep data in {settings.data}: {error.strerror}. Choose another.") from None
    engine = connect(settings.database)
    try:
        with _reached("database"):
            migrate(engine)
        with closing(Broker(settings.broker)) as broker, closing(Readers(settings)) as readers:
            with _reached("broker"):
                _first_ping(broker, engine)
            sessions = sessionmaker(engine, expire_on_commit=False)
            yield Service(settings, sessions, _open_storage(settings, sessions), broker, readers)
    finally:
        engine.dispose()


def _open_storage(settings: Settings, sessions: sessionmaker[Session]) -> Storage:
    storage = Storage(settings.storage, settings.data / "copies")
    with sessions() as session:
        used = any(session.scalar(select(table.id).limit(1)) for table in (Dataset, Job))
    storage.prepare(may_be_empty=not used)
    return storage


def _first_ping(broker: Broker, engine: Engine) -> None:
    """One process at a time, since it makes the embedded broker's tables."""
    with alone(engine):
        broker.ping()


@contextmanager
def _reached(part: str) -> Iterator[None]:
    try:
        yield
    except (sqlalchemy.exc.OperationalError, kombu.exceptions.OperationalError) as error:
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise UnusableError(f"Cannot reach the {part}: {cause}. Check VESIGRAM_{part.upper()}_URL.") from None
