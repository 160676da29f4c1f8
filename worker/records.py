"""Reading datasets and jobs: one by its id, or a page of them."""

from collections.abc import Iterable
from typing import TypeVar

from sqlalchemy import ColumnElement, select

from worker.errors import NotFoundError
from worker.service import Service
from worker.tables import Record

R = TypeVar("R", bound=Record)


def find(service: Service, table: type[R], record_id: str) -> R:
    with service.sessions() as session:
        record = session.scalar(select(table).where(table.id == record_id))
    if record is None:
        raise NotFoundError(f"There is no {table.__name__.lower()} '{record_id}'.")
    return record


def page(
    service: Service,
    table: type[R],
    limit: int,
    cursor: int | None,
    conditions: Iterable[ColumnElement[bool]] = (),
) -> tuple[list[R], int | None]:
    """The newest records before `cursor`, and the next page's cursor. New arrivals shift no page."""
    query = select(table).where(*conditions).order_by(table.number.desc()).limit(limit + 1)
    if cursor is not None:
        query = query.where(table.number < cursor)
    with service.sessions() as session:
        records = list(session.scalars(query))
    return records[:limit], records[limit - 1].number if len(records) > limit else None
