"""Upload once, analyse often."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.dependencies import TheService, next_page
from app.openapi import BINARY, multipart, reference
from app.schemas import Dataset, DatasetOptions, Page, PageQuery, PlaneQuery
from app.uploads import Form, received
from core.images.info import ReadOptions
from worker import datasets, tables
from worker.records import find, page

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


@router.post("", status_code=201, openapi_extra=multipart(parameters=reference(ReadOptions)))
async def create_dataset(request: Request, response: Response, service: TheService) -> Dataset:
    """Store an image and say what was read. `parameters` override the file, for every job on it."""
    async with received(request, Form(service, ["file"], DatasetOptions)) as form:
        row = form.files["file"].dataset(options=form.options.parameters)
        await run_in_threadpool(datasets.add, service, row)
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
def get_dataset(dataset_id: str, service: TheService) -> Dataset:
    return Dataset.of(find(service, tables.Dataset, dataset_id))


@router.get(
    "/{dataset_id}/plane.png",
    response_class=Response,
    responses={200: {"content": {"image/png": {"schema": BINARY}}}},
)
def get_plane(dataset_id: str, query: Annotated[PlaneQuery, Query()], service: TheService) -> Response:
    """One plane, to see that the file was read right."""
    png = datasets.plane_png(
        service, find(service, tables.Dataset, dataset_id), query.series, (query.t, query.z, query.c)
    )
    return Response(png, media_type="image/png")


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: str, service: TheService) -> None:
    """Delete its files. Results stay. 409 while a queued or running job needs it."""
    datasets.remove(service, dataset_id)
