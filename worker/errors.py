"""Why the service may refuse a request that is well formed."""


class NotFoundError(Exception):
    """No such job, dataset or file."""


class ConflictError(Exception):
    """The state of a job rules the request out."""
