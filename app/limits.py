"""A bound on the JSON that is read into memory."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.types import Message

M = TypeVar("M", bound=BaseModel)

JSON_BYTES = 2**20  # Far more than any parameters or labels take.


class SmallBodyRoute(APIRoute):
    """FastAPI's own `max_body_size` refuses in plain text, not with a problem document."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_if_small(request: Request) -> Response:
            return await handle(_bounded(request))

        return handle_if_small


async def small_json(request: Request, model: type[M]) -> M:
    try:
        return model.model_validate_json(await _bounded(request).body())
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


def _bounded(request: Request) -> Request:
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > JSON_BYTES:
            raise HTTPException(413, f"The body is longer than {JSON_BYTES} bytes.")
        return message

    return Request(request.scope, receive)
