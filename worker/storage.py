"""Uploads and results, by key."""

import re
from pathlib import Path

import obstore
from obstore.store import LocalStore

from core.errors import UnusableError

PART_BYTES = 8 * 2**20  # With PARTS_IN_FLIGHT, this bounds the memory that one upload takes.
PARTS_IN_FLIGHT = 2
NAME_BYTES = 240  # File systems allow 255, and obstore adds a suffix while it writes.


def dataset_key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def job_key(job_id: str) -> str:
    return f"jobs/{job_id}"


def result_key(job_id: str, attempt: int) -> str:
    """Each attempt has its own, so a worker that lost its job cannot spoil the winner's files."""
    return f"{job_key(job_id)}/{attempt}"


def safe_name(sent: str) -> str:
    """A client's file name without its folders. It is kept because frames are ordered by name."""
    name = re.split(r"[/\\]", sent)[-1]
    reserved = name in ("", ".", "..") or re.search(r"#\d+$", name)  # obstore's files in progress end so.
    if reserved or re.search(r"[\x00-\x1f\x7f]", name) or len(name.encode()) > NAME_BYTES:
        raise UnusableError(f"{sent!r} cannot be the name of a file. Rename it.")
    return name


class Storage:
    def __init__(self, url: str) -> None:
        self._store = LocalStore.from_url(url, mkdir=True, automatic_cleanup=True)

    def writer(self, key: str) -> "obstore.WritableFile":
        """A file that appears under `key` when it is closed."""
        return obstore.open_writer(self._store, key, buffer_size=PART_BYTES, max_concurrency=PARTS_IN_FLIGHT)

    def put_folder(self, prefix: str, folder: Path) -> list[str]:
        """Store the files of `folder` and return their names."""
        names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        for name in names:
            self._store.put(f"{prefix}/{name}", folder / name, max_concurrency=PARTS_IN_FLIGHT)
        return names

    def path(self, key: str) -> Path:
        """Where a reader can open `key`."""
        return Path(str(self._store.prefix), key)

    def delete(self, prefix: str) -> None:
        self._store.delete([entry["path"] for entry in self._store.list(prefix).collect()])

    def ping(self) -> None:
        self.path("").stat()
        self._store.list_with_delimiter()
