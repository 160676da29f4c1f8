"""The analyses, and the one-call way to run each."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from app.dependencies import TheService
from app.openapi import files, multipart, reference
from app.routes.jobs import accepted
from app.schemas import AnalysisEntry, Job, JobOptions
from app.uploads import Form, received
from core.analyses import ANALYSES
from core.analysis import Analysis
from core.images.info import ReadOptions
from worker import jobs, tables
from worker.errors import NotFoundError
from worker.service import Service

router = APIRouter(prefix="/v1/analyses", tags=["analyses"])


@router.get("")
def list_analyses() -> list[AnalysisEntry]:
    """Each analysis, with the JSON Schema of its parameters."""
    return [
        AnalysisEntry(name=name, description=each.description, parameters=each.parameters.model_json_schema())
        for name, each in ANALYSES.items()
    ]


def _add_route(analysis: Analysis) -> None:
    options = JobOptions.model_json_schema()["properties"] | {"parameters": reference(analysis.parameters)}

    @router.post(
        f"/{analysis.name}",
        name=f"analyse_{analysis.name}",
        description=f"{analysis.description} Uploads the files and queues the job in one call.",
        status_code=202,
        openapi_extra=multipart(masks=files("Your own masks."), **options),
    )
    async def analyse(request: Request, response: Response, service: TheService) -> Job:
        async with received(request, Form(service, ["file", "masks"], JobOptions)) as form:
            row = await run_in_threadpool(_submit, service, analysis, form)
        return accepted(row, response)


def _submit(service: Service, analysis: Analysis, form: Form[JobOptions]) -> tables.Job:
    overrides = {
        key: value for key, value in form.options.parameters.items() if key in ReadOptions.model_fields
    }
    dataset = form.files["file"].dataset(attached=True, options=overrides)
    masks = form.files["masks"].dataset(attached=True) if "masks" in form.files else None
    return jobs.submit(service, tables.Job(analysis=analysis.name, **dict(form.options)), dataset, masks)


for _analysis in ANALYSES.values():
    _add_route(_analysis)


@router.post("/{name}", include_in_schema=False)
def refuse_unknown_analysis(name: str) -> None:
    raise NotFoundError(f"There is no analysis '{name}'. The analyses are: {', '.join(ANALYSES)}.")
