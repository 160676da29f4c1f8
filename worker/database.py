"""Connecting to the database, and bringing it up to date."""

import sqlite3

from alembic import command
from alembic.config import Config
from sqlalchemy import Engine, create_engine, event

BUSY_TIMEOUT_MS = 30_000  # SQLite has one writer at a time; the others wait this long.


def connect(url: str) -> Engine:
    engine = create_engine(url)
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _configure_sqlite)
    return engine


def migrate(engine: Engine) -> None:
    config = Config()
    config.set_main_option("script_location", "worker:migrations")
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            # sqlite3 opens no transaction for DDL, and a migration must be whole and alone.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # With WAL, polling never waits for a heartbeat.
    for pragma in (f"busy_timeout={BUSY_TIMEOUT_MS}", "journal_mode=WAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
