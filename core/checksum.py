"""One checksum for an input, whether it is one file or many."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def combined(digests: Iterable[str]) -> str:
    """One file's digest as `sha256sum` prints it. For several, the digest of theirs, in any order."""
    ordered = sorted(digests)
    return ordered[0] if len(ordered) == 1 else hashlib.sha256("".join(ordered).encode()).hexdigest()


def checksum_of(paths: Iterable[Path]) -> str:
    """Of files, and of all that folders hold."""
    return combined(_digest(file) for path in paths for file in (path, *path.rglob("*")) if file.is_file())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
