"""The one app factory."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from app.loopback import LoopbackOnly
from app.openapi import PROBLEMS, complete_document
from app.problems import answer_errors_with_problems
from app.routes import analyses, datasets, health, jobs
from worker.service import Service


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="vesigram",
        summary="Vesicle traffic and overlapping cells in live-cell fluorescence microscopy.",
        version=version("vesigram"),
        responses=PROBLEMS,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    for routes in (analyses, datasets, jobs, health):
        app.include_router(routes.router)
    app.get("/", include_in_schema=False)(lambda: RedirectResponse("/docs"))
    app.add_middleware(LoopbackOnly)
    answer_errors_with_problems(app)
    complete_document(app)
    return app
