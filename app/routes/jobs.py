"""Jobs and their results."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from app.dependencies import TheService, next_page
from app.limits import SmallBodyRoute
from app.openapi import ANY_SUMMARY, BINARY
from app.schemas import Job, JobQuery, NewJob, Page
from worker import jobs, tables
from worker.records import find, page

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], route_class=SmallBodyRoute)


def accepted(row: tables.Job, response: Response) -> Job:
    job = Job.of(row)
    response.headers["Location"] = job.links.self
    return job


@router.post("", status_code=202)
def create_job(new: NewJob, response: Response, service: TheService) -> Job:
    """Queue an analysis of a dataset. What its headers or the parameters rule out is refused now."""
    dataset = find(service, tables.Dataset, new.dataset_id)
    masks = None if new.masks_dataset_id is None else find(service, tables.Dataset, new.masks_dataset_id)
    return accepted(jobs.submit(service, tables.Job(**dict(new)), dataset, masks), response)


@router.get("")
def list_jobs(query: Annotated[JobQuery, Query()], request: Request, service: TheService) -> Page[Job]:
    labels = [(key, value) for key, _, value in (label.partition("=") for label in query.label)]
    rows, cursor = page(service, tables.Job, query.limit, query.cursor, jobs.matching(query.state, labels))
    return Page(items=[Job.of(row) for row in rows], next=next_page(request, cursor))


@router.get("/{job_id}")
def get_job(job_id: str, service: TheService) -> Job:
    """Its state and progress."""
    return Job.of(find(service, tables.Job, job_id))


@router.get("/{job_id}/result", response_model=ANY_SUMMARY)
def get_result(job_id: str, service: TheService) -> FileResponse:
    """summary.json. 409 until there is one."""
    return FileResponse(jobs.result_file(service, job_id, "summary.json"))


@router.get(
    "/{job_id}/files/{name:path}",
    response_class=FileResponse,
    responses={200: {"content": {"*/*": {"schema": BINARY}}}},
)
def get_file(job_id: str, name: str, service: TheService) -> FileResponse:
    """Any file of the result, such as masks.zip or report.html."""
    return FileResponse(jobs.result_file(service, job_id, name))


@router.post("/{job_id}/cancel")
def cancel_job(job_id: str, service: TheService) -> Job:
    """Stop it, or take it off the queue. 409 if it has already succeeded or failed."""
    return Job.of(jobs.cancel(service, job_id))


@router.delete("/{job_id}", status_code=204)
def delete_job(job_id: str, service: TheService) -> None:
    """Delete it with its result and the files that were uploaded with it. A running job stops."""
    jobs.remove(service, job_id)
