"""Who is asking. Without a key, the service answers its own machine alone, and no foreign page in its browser."""

import ipaddress
import re
import time
from dataclasses import replace
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.concurrency import run_in_threadpool

from worker import keys
from worker.service import Service
from worker.tables import NOBODY

KNOWN_S = 1.0  # A key is looked up once in this time, which is also how soon its revocation bites.
BEARER = HTTPBearer(auto_error=False, description="A key from `vesigram keys create`. On loopback none is needed.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


async def owners_service(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
) -> Service:
    """The service as the caller may see it. Routes have no other way to the tables."""
    service: Service = request.app.state.service
    if bearer is not None:
        return replace(service, owner=await _owner(service, request.app.state.known_keys, bearer.credentials))
    if service.settings.require_keys or "authorization" in request.headers:
        raise _unauthorised("Send an API key, as the header Authorization: Bearer KEY.")
    _check_local(request, service.settings.cors_origins)
    return replace(service, owner=NOBODY)


async def _owner(service: Service, known: dict[str, tuple[str, float]], key: str) -> str:
    if key not in known or known[key][1] < time.monotonic():
        if (owner := await run_in_threadpool(keys.owner_of, service, key)) is None:
            raise _unauthorised("The API key is unknown or revoked.")
        known[key] = owner, time.monotonic() + KNOWN_S
    return known[key][0]


def _unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _check_local(request: Request, origins: list[str]) -> None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    # A foreign page can point its own domain at 127.0.0.1, but the Host header then gives it away.
    if not is_loopback(re.sub(r":\d+$", "", host)):
        raise HTTPException(403, f"Without a key, the service does not answer to the host '{host}'. Use localhost.")
    # Any page may post a form anywhere, but the browser says where it came from.
    if origin not in (None, f"http://{host}", *origins):
        raise HTTPException(403, f"A page from the origin '{origin}' may not use the service.")
    if "x-forwarded-for" in request.headers or "forwarded" in request.headers:  # A proxy is local, but not its callers.
        raise _unauthorised("Requests through a proxy need an API key.")
