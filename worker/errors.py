"""Why the service may refuse a request that is well formed."""


class NotFoundError(Exception):
    """No such job, dataset or file, as far as this owner may know."""


class ConflictError(Exception):
    """The state of a job, or an earlier request, rules this one out."""


class ForbiddenError(Exception):
    """The operator has not allowed that host or path."""


class QueueFullError(Exception):
    """The owner has as many unfinished jobs as are allowed."""


class StorageError(Exception):
    """The storage is out of reach, or full."""
