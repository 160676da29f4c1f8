"""The API with its embedded worker, on a loopback port."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from app.factory import create_app
from app.loopback import is_loopback
from core.errors import UnusableError
from worker.embedded import embedded_worker
from worker.service import open_service
from worker.settings import Settings

GRACE_S = 3  # For requests under way when the server is told to stop.


@contextmanager
def serving(settings: Settings, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Serve in the background and yield the address. Port 0 is any free one."""
    with _listen(host, port) as listener, open_service(settings) as service, embedded_worker(settings):
        service.readers.warm()
        config = uvicorn.Config(create_app(service), log_level="warning", timeout_graceful_shutdown=GRACE_S)
        server = uvicorn.Server(config)
        name = f"[{host}]" if listener.family == socket.AF_INET6 else host
        url = f"http://{name}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    if not is_loopback(host):
        raise UnusableError(
            f"Cannot serve on {host}: the service has no API keys, so it answers this machine alone. "
            "Use --host 127.0.0.1, and an SSH tunnel to reach it from elsewhere."
        )
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).split(" (")[0]
        raise UnusableError(f"Cannot listen on {host} port {port}: {cause}. Choose another --port.") from None
    # Connections inherit this. Without it, a small answer waits 40 ms for the client's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
