"""Upload once, analyse often."""

from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.dependencies import IdempotencyKey, RecordId, TheService, next_page
from app.limits import small_json
from app.openapi import BINARY, multipart, reference
from app.schemas import Dataset, DatasetOptions, NamedDataset, Page, PageQuery, PlaneQuery
from app.uploads import Form, received
from core.images.info import ReadOptions
from worker import datasets, tables
from worker.records import find, page

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


NEW_DATASET = multipart(parameters=reference(ReadOptions))
NEW_DATASET["requestBody"]["content"]["application/json"] = {"schema": reference(NamedDataset)}


@router.post("", status_code=201, openapi_extra=NEW_DATASET)
async def create_dataset(
    request: Request, response: Response, service: TheService, idempotency_key: IdempotencyKey = None
) -> Dataset:
    """Upload an image, or name one, and learn what was read. `parameters` override the file, for every job on it."""
    if request.headers.get("content-type", "").startswith("application/json"):
        named = await small_json(request, NamedDataset)
        files = [PurePosixPath(named.source).name]
        row = tables.Dataset(
            id=tables.new_id(), owner=service.owner, source=named.source, files=files, checksum=""
        )
        row.options, row.idempotency_key = named.parameters, idempotency_key
        row = await run_in_threadpool(datasets.add, service, row)
    else:
        async with received(request, Form(service, ["file"], DatasetOptions)) as form:
            row = form.files["file"].dataset(options=form.options.parameters, idempotency_key=idempotency_key)
            row = await run_in_threadpool(datasets.add, service, row)
    dataset = Dataset.of(row)
    response.headers["Location"] = dataset.links["self"]
    return dataset


@router.get("")
def list_datasets(
    query: Annotated[PageQuery, Query()], request: Request, service: TheService
) -> Page[Dataset]:
    rows, cursor = page(service, tables.Dataset, query.limit, query.cursor)
    return Page(items=[Dataset.of(row) for row in rows], next=next_page(request, cursor))


@router.get("/{dataset_id}")
def get_dataset(dataset_id: RecordId, service: TheService) -> Dataset:
    return Dataset.of(find(service, tables.Dataset, dataset_id))


@router.get(
    "/{dataset_id}/plane.png",
    response_class=Response,
    responses={200: {"content": {"image/png": {"schema": BINARY}}}},
)
def get_plane(dataset_id: RecordId, query: Annotated[PlaneQuery, Query()], service: TheService) -> Response:
    """One plane, to see that the file was read right."""
    png = datasets.plane_png(
        service, find(service, tables.Dataset, dataset_id), query.series, (query.t, query.z, query.c)
    )
    return Response(png, media_type="image/png")


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: RecordId, service: TheService) -> None:
    """Delete its files. Results stay. 409 while a queued or running job needs it."""
    datasets.remove(service, dataset_id)
