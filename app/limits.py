"""A bound on the JSON that is read into memory."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

JSON_BYTES = 2**20  # Far more than any parameters or labels take.


class SmallBodyRoute(APIRoute):
    """FastAPI's own `max_body_size` refuses in plain text, not with a problem document."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_if_small(request: Request) -> Response:
            size = 0

            async def receive() -> Message:
                nonlocal size
                message = await request.receive()
                size += len(message.get("body", b""))
                if size > JSON_BYTES:
                    raise HTTPException(413, f"The body is longer than {JSON_BYTES} bytes.")
                return message

            return await handle(Request(request.scope, receive))

        return handle_if_small
