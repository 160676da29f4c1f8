"""The web page: static files that use the public API alone."""

import mimetypes
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

FOLDER = Path(__file__).parent.parent / "page"
HEADERS = {
    # Nothing but our own files may run or be fetched, whatever a label or a file's name holds.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",  # Or an upgrade would mix old scripts with new ones.
}


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(HEADERS)
        return response


def add_page(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry may say text/plain, which no module may be.
    app.mount("/page", _Files(directory=FOLDER), "page")
    app.get("/", name="page", include_in_schema=False)(lambda: FileResponse(FOLDER / "index.html", headers=HEADERS))
