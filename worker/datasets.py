"""Datasets: files that are uploaded once and analysed often."""

import base64
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, or_

from worker.errors import ConflictError
from worker.records import find
from worker.service import Service
from worker.storage import dataset_key
from worker.tables import UNFINISHED, Dataset, Job


def paths(service: Service, dataset: Dataset) -> list[Path]:
    return [service.storage.path(f"{dataset_key(dataset.id)}/{name}") for name in dataset.files]


def describe(service: Service, dataset: Dataset) -> None:
    """Fill in what the headers of the stored files say."""
    dataset.info = _read(service, dataset, "describe")


def plane_png(service: Service, dataset: Dataset, series: str | None, at: tuple[int, int, int]) -> bytes:
    return base64.b64decode(_read(service, dataset, "preview", {"series": series} if series else {}, at=at))


def _read(
    service: Service, dataset: Dataset, order: str, overrides: dict | None = None, **arguments: Any
) -> Any:
    files, options = (
        [str(path) for path in paths(service, dataset)],
        (dataset.options or {}) | (overrides or {}),
    )
    return service.readers.ask(order, files=files, options=options, **arguments)


def add(service: Service, dataset: Dataset) -> Dataset:
    describe(service, dataset)
    with service.sessions.begin() as session:
        session.add(dataset)
    return dataset


def remove(service: Service, dataset_id: str) -> None:
    """Delete a dataset and its files. The results made from it stay."""
    find(service, Dataset, dataset_id)
    if not _remove_if(service, dataset_id, ~exists().where(_uses(dataset_id), Job.state.in_(UNFINISHED))):
        raise ConflictError("A job that has not ended needs this dataset. Wait for it, or cancel it.")


def remove_if_orphaned(service: Service, dataset_id: str) -> None:
    _remove_if(service, dataset_id, Dataset.attached & ~exists().where(_uses(dataset_id)))


def _uses(dataset_id: str) -> ColumnElement[bool]:
    return or_(Job.dataset_id == dataset_id, Job.masks_dataset_id == dataset_id)


def _remove_if(service: Service, dataset_id: str, condition: ColumnElement[bool]) -> bool:
    with service.sessions.begin() as session:
        removed = session.scalar(
            delete(Dataset).where(Dataset.id == dataset_id, condition).returning(Dataset.id)
        )
    if removed:
        service.storage.delete(dataset_key(dataset_id))
    return removed is not None
