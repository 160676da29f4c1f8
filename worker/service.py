"""The database, the storage and the broker, opened together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session, sessionmaker

from core.errors import UnusableError
from worker.broker import Broker
from worker.database import connect, migrate
from worker.readers import Readers
from worker.settings import Settings
from worker.storage import Storage


@dataclass(frozen=True)
class Service:
    """All that the API and the workers share."""

    settings: Settings
    sessions: sessionmaker[Session]
    storage: Storage
    broker: Broker
    readers: Readers

    def ping_database(self) -> None:
        with self.sessions() as session:
            session.execute(select(1))


@contextmanager
def open_service(settings: Settings) -> Iterator[Service]:
    """Create or upgrade whatever `settings` point to."""
    try:
        settings.scratch.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UnusableError(
            f"Cannot keep data in {settings.data}: {error.strerror}. Choose another."
        ) from None
    engine = connect(settings.database)
    try:
        migrate(engine)
        with closing(Broker(settings.broker)) as broker, closing(Readers(settings)) as readers:
            broker.ping()
            sessions = sessionmaker(engine, expire_on_commit=False)
            yield Service(settings, sessions, Storage(settings.storage), broker, readers)
    finally:
        engine.dispose()
