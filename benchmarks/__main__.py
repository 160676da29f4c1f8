"""`python -m benchmarks [NAME...]` runs the benchmarks, each in a process of its own, and fills in their tables."""

import subprocess
import sys

from docs.tables import DOCS, filled, names_in

PAGE = DOCS / "benchmarks.md"


def main():
    known = names_in(PAGE.read_text(encoding="utf-8"))
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no benchmark {min(unknown)}. There are: {', '.join(known)}.")
    for name in sys.argv[1:] or known:
        print(f"\n{name}", flush=True)
        table = subprocess.check_output([sys.executable, "-m", f"benchmarks.{name}"], encoding="utf-8")
        print(table, end="", flush=True)
        if table:
            PAGE.write_text(filled(PAGE.read_text(encoding="utf-8"), name, table), encoding="utf-8")


main()
