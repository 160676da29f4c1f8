"""What a new user waits for."""

import os
import tempfile

from benchmarks.processes import VESIGRAM, in_turns, timed
from benchmarks.tables import heading, row


def main():
    heading("Command", "Seconds")
    row("`vesigram --help`", f"{in_turns(lambda: [*VESIGRAM, '--help'], rounds=5)[0, 0]:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        empty_caches = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels", "MPLCONFIGDIR": f"{folder}/fonts"}
        for name in ("The first `vesigram demo`, which compiles the kernels", "A later one"):
            row(name, f"{timed([*VESIGRAM, 'demo'], cwd=folder, env=empty_caches)[0]:.1f}")


if __name__ == "__main__":
    main()
