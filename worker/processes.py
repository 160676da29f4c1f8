"""Starting a process that does not outlive its parent."""

import os
import subprocess
import sys
from collections.abc import Mapping


def spawn(
    module: str, environment: Mapping[str, str], *arguments: str, stdout: int | None = None
) -> subprocess.Popen[str]:
    """Run `module`, which must exit when its stdin closes: that happens however the parent dies."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],  # -P: users have a core.py of their own.
        stdin=subprocess.PIPE,
        stdout=stdout,
        encoding="utf-8",
        env={**os.environ, **environment},
        start_new_session=True,  # Ctrl-C reaches the parent alone, which then stops things in order.
    )
