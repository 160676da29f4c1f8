"""With no keys to ask for, the service answers this machine alone, and no foreign page in its browser."""

import ipaddress
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.problems import problem


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class LoopbackOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        objection = _objection(Headers(scope=scope)) if scope["type"] == "http" else None
        await (problem(403, objection) if objection else self._app)(scope, receive, send)


def _objection(headers: Headers) -> str | None:
    host = headers.get("host", "")
    # A foreign page can point its own domain at 127.0.0.1, but the Host header then gives it away.
    if not is_loopback(re.sub(r":\d+$", "", host)):
        return f"The service does not answer to the host '{host}'. Call it as localhost or 127.0.0.1."
    # Any page may post a form anywhere, but the browser says where it came from.
    if headers.get("origin") not in (None, f"http://{host}"):
        return f"A page from the origin '{headers['origin']}' may not use the service."
    return None
