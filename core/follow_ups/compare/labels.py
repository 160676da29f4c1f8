"""Each result's condition and replicate, and which condition is the control."""

import re
from collections.abc import Sequence

from core.errors import UnusableError
from core.follow_ups.compare.models import CompareParameters
from core.images.names import natural
from core.results.stored import Stored

UNLABELLED = "all"  # The one replicate of results that name none.
MOST_PARTS = 4  # The time that a name takes to match grows with this power of its length.
CONTROL = re.compile(r"control|ctrl|wild.?type|(?<![a-z])(ctl|wt|vehicle|untreated|mock|dmso|parental)(?![a-z])|\+/\+")


def called(result: Stored) -> str:
    return f"{result.analysed().input.files[0]} ({result.name})"


def conditions_and_replicates(results: Sequence[Stored], parameters: CompareParameters) -> tuple[list[str], list[str]]:
    if parameters.by == parameters.replicate:
        raise UnusableError(f"'by' and 'replicate' are both {parameters.by!r}. Name two labels.")
    if strangers := parameters.relabel.keys() - {result.name for result in results}:
        raise UnusableError(f"'relabel' names {min(strangers)}, which is not among the results.")
    labels = [r.summary.labels | _from_name(r, parameters.names) | parameters.relabel.get(r.name, {}) for r in results]
    conditions = _values(results, labels, parameters.by)
    if not any(each.get(parameters.replicate, "").strip() for each in labels):
        return conditions, [UNLABELLED] * len(results)
    return conditions, _values(results, labels, parameters.replicate)


def _from_name(result: Stored, pattern: str | None) -> dict[str, str]:
    """A label ends at the first place where what follows it in the pattern fits. The suffix need not be written."""
    if pattern is None:
        return {}
    name = result.analysed().input.files[0]
    texts, keys = (re.split(r"\{([^{}]+)\}|\*", pattern)[start::2] for start in (0, 1))
    parts = (re.escape(text) + ("(.+?)" if key else "(.*?)") for text, key in zip(texts, keys, strict=False))
    if len(keys) > MOST_PARTS:
        raise UnusableError(f"The pattern of names may have {MOST_PARTS} labels and stars at most.")
    if not (found := re.fullmatch("".join(parts) + re.escape(texts[-1]) + r"(\.[A-Za-z]\w*)*", name)):
        raise UnusableError(f"The name of {called(result)} does not fit the pattern {pattern!r}.")
    return {key: value for key, value in zip(keys, found.groups(), strict=False) if key}


def _values(results: Sequence[Stored], labels: list[dict[str, str]], key: str) -> list[str]:
    values, spellings = [each.get(key, "").strip() for each in labels], dict[str, str]()
    for result, each, value in zip(results, labels, values, strict=True):
        if not value:
            raise UnusableError(
                f"{called(result)} has no label {key!r}; it has: {', '.join(each) or 'none'}. Name another label, "
                "or take labels from the files' names, as --names '{condition}_{replicate}' does."
            )
        if (other := spellings.setdefault(re.sub(r"(?<![\d.])0+(?=\d)", "", value.casefold()), value)) != value:
            raise UnusableError(f"The label {key!r} is both {other!r} and {value!r}. Spell it one way.")
    return values


def control_first(names: set[str], parameters: CompareParameters) -> tuple[list[str], list[str]]:
    """The conditions, and a warning if the control is a mere guess."""
    conditions = sorted(names, key=natural)
    listed = ", ".join(map(repr, conditions))
    if len(conditions) < 2:
        raise UnusableError(f"Every result has the {parameters.by} {listed}. A comparison needs two or more.")
    if parameters.control is not None and parameters.control not in conditions:
        raise UnusableError(f"No result has the {parameters.by} {parameters.control!r}. They have: {listed}.")
    likely = [parameters.control] if parameters.control else [c for c in conditions if CONTROL.search(c.casefold())]
    control = min(likely, key=len, default=conditions[0])
    sure = parameters.control or (len(likely) == 1 and CONTROL.fullmatch(control.casefold()))
    guessed = [] if sure else [f"{control} was taken for the control. If it is not, name the one that is."]
    return [control, *(each for each in conditions if each != control)], guessed
