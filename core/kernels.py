"""Kernels compile on first use. numba keeps them beside their source or, if that is read-only, in the user's cache."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from core.errors import UnusableError
from core.progress import COMPILING, Progress


class _Announcer(event.Listener):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_start(self, _: event.Event) -> None:
        self._progress.listener(COMPILING, 0, 1)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def loaded(function: str, progress: Progress) -> Iterator[Callable[..., Any]]:
    """The function `module:name`. Within the block, `progress` hears of any kernel that must be compiled."""
    try:
        found = pkgutil.resolve_name(function)
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
        raise UnusableError("There is nowhere to keep compiled kernels. Set NUMBA_CACHE_DIR to a folder.") from None
    with event.install_listener("numba:compile", _Announcer(progress)):
        yield found
