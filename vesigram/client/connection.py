"""Requests that are safe to repeat, and are repeated for as long as it may help."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import sleep
from typing import Any, BinaryIO

import httpx

from vesigram.errors import ServiceError, UnreachableError

PASSING = (429, 502, 503, 504)
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 8.0
FIRST_CONTACT_S = 1.0  # A service that has never answered is likelier misnamed than restarting.
TIMEOUT = httpx.Timeout(300, connect=10)  # The headers of a large upload are read before it is answered.
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Connection:
    def __init__(self, url: str, key: str | None, patience_s: float) -> None:
        address = _address(url)
        headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        # A proxy in the environment would look for this machine on its own.
        self._http = httpx.Client(
            base_url=address, headers=headers, timeout=TIMEOUT, trust_env=address.host not in LOOPBACK
        )
        self._patience_s, self._reached = patience_s, False

    def get(self, path: str, **options: Any) -> Any:
        return self._repeated(lambda: self._http.get(path, **options)).json()

    def post(self, path: str, **options: Any) -> Any:
        """Every try has one idempotency key, so an answer that is lost costs no second job."""
        key = {"Idempotency-Key": uuid.uuid4().hex}
        return self._repeated(lambda: self._http.post(path, headers=key, **options)).json()

    def delete(self, path: str) -> None:
        self._repeated(lambda: self._http.delete(path))

    def download(self, path: str, file: BinaryIO) -> None:
        def fetch() -> httpx.Response:
            with self._http.stream("GET", path) as response:
                if response.is_success:
                    file.seek(0)
                    file.truncate()
                    file.writelines(response.iter_bytes())
                else:
                    response.read()
            return response

        self._repeated(fetch)

    def close(self) -> None:
        self._http.close()

    def _repeated(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        pause, waited = FIRST_PAUSE_S, 0.0
        while True:
            error: ServiceError
            try:
                response, self._reached = send(), True
            except httpx.TransportError as cause:
                self._reached |= not isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
                where = self._http.base_url.copy_with(userinfo=b"")
                error = UnreachableError(f"Cannot reach vesigram at {where}: {cause}. Is `vesigram serve` running?")
                delay = pause
            else:
                if response.is_success:
                    return response
                error, delay = _refusal(response), _retry_after(response, pause)
                if response.status_code not in PASSING:
                    raise error
            waited, pause = waited + delay, min(2 * pause, LONGEST_PAUSE_S)
            if waited > (self._patience_s if self._reached else FIRST_CONTACT_S):
                raise error
            sleep(delay)


def _address(url: str) -> httpx.URL:
    try:
        return httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL as error:
        raise UnreachableError(f"{url!r} is no address: {error}.") from None


def _refusal(response: httpx.Response) -> ServiceError:
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        return ServiceError(response.json()["detail"], response.status_code)
    moved = f", pointing to {response.headers['location']}" if response.has_redirect_location else ""
    said = f"{response.url} answered {response.status_code} {response.reason_phrase}{moved}."
    return ServiceError(said, response.status_code)


def _retry_after(response: httpx.Response, least: float) -> float:
    """Seconds, or a date, as a proxy may give."""
    asked = response.headers.get("retry-after", "0")
    try:
        seconds = int(asked) if asked.isdigit() else (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        seconds = 0
    return max(seconds, FIRST_PAUSE_S) if seconds else least
