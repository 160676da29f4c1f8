"""What routes take from a request."""

from typing import Annotated

from fastapi import Depends, Request

from worker.service import Service


async def _service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]


def next_page(request: Request, cursor: int | None) -> str | None:
    if cursor is None:
        return None
    return f"{request.url.path}?{request.url.include_query_params(cursor=cursor).query}"
