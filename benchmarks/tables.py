"""Each benchmark prints Markdown."""


def heading(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def usage(name, seconds, megabytes):
    row(name, f"{seconds:.1f}", f"{megabytes:.0f}")
