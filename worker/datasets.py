"""Datasets: files that are uploaded or named once, and analysed often."""

import base64
import tempfile
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, or_
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from core.images.info import ImageInfo
from worker import strays
from worker.errors import ConflictError
from worker.imports import imported
from worker.records import earlier, find, fingerprint
from worker.service import Service
from worker.storage import dataset_key
from worker.tables import UNFINISHED, Dataset, Job


def paths(service: Service, dataset: Dataset, scratch: Path, keep_copies: bool = False) -> list[Path]:
    """Where a reader can open its files. Those in a bucket are copied into `scratch`, or kept for a while."""
    if dataset.source:
        return [imported(service.settings, dataset.owner, dataset.source, scratch / dataset.id)]
    folder = service.storage.local(
        dataset_key(dataset.id), dataset.files, None if keep_copies else scratch / dataset.id
    )
    return [folder / name for name in dataset.files]


def info(service: Service, dataset: Dataset, options: dict[str, Any]) -> ImageInfo:
    """What the headers say under these read options. Those under the dataset's own are read only once."""
    if options != dataset.options or dataset.source:
        return ImageInfo(**_read(service, dataset, "describe", options))
    dataset.info = dataset.info or _read(service, dataset, "describe", options)
    return ImageInfo(**dataset.info)


def plane_png(service: Service, dataset: Dataset, series: str | None, at: tuple[int, int, int]) -> bytes:
    options = dataset.options | ({"series": series} if series else {})
    return base64.b64decode(_read(service, dataset, "preview", options, at=at))


def _read(service: Service, dataset: Dataset, order: str, options: dict[str, Any], **arguments: Any) -> Any:
    with tempfile.TemporaryDirectory(prefix="vesigram-") as scratch:
        files = [str(path) for path in paths(service, dataset, Path(scratch), keep_copies=True)]
        return service.readers.ask(order, files=files, options=options, **arguments)


def add(service: Service, dataset: Dataset) -> Dataset:
    """Record it, or return the one that an earlier request with its idempotency key made."""
    dataset.fingerprint = fingerprint(dataset.source, dataset.fingerprint, dataset.options)
    if old := earlier(service, dataset):
        return old
    dataset.info = info(service, dataset, dataset.options).model_dump(mode="json")
    try:
        with service.sessions.begin() as session:
            record(session, dataset)
    except IntegrityError:
        if old := earlier(service, dataset):
            return old
        raise
    return dataset


def record(session: Session, dataset: Dataset) -> None:
    session.add(dataset)
    if not dataset.source:
        strays.adopt(session, dataset_key(dataset.id))


def remove(service: Service, dataset_id: str) -> None:
    """Delete a dataset and its uploaded files. The results made from it stay."""
    find(service, Dataset, dataset_id)
    if not remove_if(service, dataset_id, ~exists().where(uses(dataset_id), Job.state.in_(UNFINISHED))):
        raise ConflictError("A job that has not ended needs this dataset. Wait for it, or cancel it.")


def remove_if_orphaned(service: Service, dataset_id: str) -> None:
    remove_if(service, dataset_id, Dataset.attached & ~exists().where(uses(dataset_id)))


def uses(dataset_id: Any) -> ColumnElement[bool]:
    return or_(Job.dataset_id == dataset_id, Job.masks_dataset_id == dataset_id)


def remove_if(service: Service, dataset_id: str, condition: ColumnElement[bool]) -> bool:
    with service.sessions.begin() as session:
        removed = session.scalar(
            delete(Dataset).where(Dataset.id == dataset_id, condition).returning(Dataset.id)
        )
        if removed:
            strays.disown(session, dataset_key(dataset_id))
    strays.discard(service, dataset_key(dataset_id))
    return removed is not None
