"""What the client raises. Each message is the server's own, where it gave one."""


class ServiceError(Exception):
    """The service refused a request. `status` is the HTTP status, if there was an answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnreachableError(ServiceError):
    """There was no answer, however often it was tried."""


class JobError(ServiceError):
    """A job failed or was cancelled. `code` is its error's, or `cancelled`."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code
