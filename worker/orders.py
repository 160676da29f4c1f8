"""What a child process can be asked to do. Arguments and results are JSON."""

import base64
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from core import run
from core.analysis import parse_options
from core.images.image import Image
from core.images.info import ReadOptions
from core.images.opening import open_image
from core.images.preview import preview_png
from core.progress import Progress


def analyse(progress: Progress, request: dict[str, Any], out: str) -> None:
    run.run(run.Request.model_validate(request), Path(out), progress)


def describe(_: Progress, files: list[str], options: dict[str, Any]) -> dict[str, Any]:
    with _opened(files, options) as image:
        return image.info.model_dump(mode="json")


def preview(_: Progress, files: list[str], options: dict[str, Any], at: list[int]) -> str:
    with _opened(files, options) as image:
        return base64.b64encode(preview_png(image, *at)).decode()


def _opened(files: list[str], options: dict[str, Any]) -> AbstractContextManager[Image]:
    return open_image([Path(file) for file in files], parse_options(ReadOptions, options), glancing=True)
