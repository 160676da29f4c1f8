"""The one error that is the user's to mend."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UnusableError(Exception):
    """An input or a parameter cannot be used. The message names the cause and the way out."""


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnusableError(f"Cannot write to {path}: {error.strerror}. Choose another place.") from None
