"""Results sorted into conditions and replicates, and what rules a comparison out."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from core.analyses import ANALYSES
from core.comparable import Comparable, Measure
from core.errors import UnusableError
from core.follow_ups.compare.models import CompareParameters
from core.results.stored import Stored

# Intervals from time stamps differ by less. Counts and sojourns change about as much as a scale does.
SCALE_TOLERANCE = 0.02
CONTROLS = ("control", "ctrl", "ctl", "wt", "wildtype", "vehicle", "untreated", "mock", "dmso", "scrambled")
UNLABELLED = "all"  # The one replicate of results that name none.


@dataclass(frozen=True)
class Member:
    result: Stored
    condition: str
    replicate: str
    comparable: Comparable

    def measure(self, name: str) -> Measure:
        return next(each for each in self.comparable.measures if each.name == name)


@dataclass(frozen=True)
class Design:
    """The first of `conditions` is the control. `measures` give each one's name and unit."""

    members: list[Member]
    conditions: list[str]
    measures: list[Measure]
    tested: list[str]
    warnings: list[str]

    def replicates(self, condition: str) -> dict[str, list[Member]]:
        return _grouped((m for m in self.members if m.condition == condition), lambda m: m.replicate)

    def means(self, measure: str, condition: str) -> dict[str, float]:
        """Of each replicate's results, so that one with many movies counts no more than one with few."""
        means = {}
        for replicate, members in self.replicates(condition).items():
            if values := [value for m in members if (value := m.measure(measure).value) is not None]:
                means[replicate] = sum(values) / len(values)
        return means


def design_of(results: Sequence[Stored], parameters: CompareParameters) -> Design:
    members, repeats = _without_repeats(_members(results, parameters))
    _check_alike(members)
    conditions = _control_first(sorted({m.condition for m in members}, key=natural), parameters)
    every = members[0].comparable.measures
    if unknown := [name for name in parameters.measures if name not in {each.name for each in every}]:
        known = ", ".join(each.name for each in every)
        raise UnusableError(f"There is no measure {unknown[0]!r}. The measures are: {known}.")
    measures = [each for each in every if any(m.measure(each.name).value is not None for m in members)]
    wanted = parameters.measures or [each.name for each in measures if each.tested]
    return Design(members, conditions, measures, list(dict.fromkeys(wanted)), repeats + _differences(members))


def natural(text: str) -> list[tuple[float, str]]:
    """A key that puts 2 before 10."""
    return [(float(number or math.inf), word) for number, word in re.findall(r"(\d+)|(\D+)", text.casefold())]


def _members(results: Sequence[Stored], parameters: CompareParameters) -> list[Member]:
    if parameters.by == parameters.replicate:
        raise UnusableError(f"'by' and 'replicate' are both {parameters.by!r}. Name two labels.")
    if strangers := parameters.relabel.keys() - {result.name for result in results}:
        raise UnusableError(f"'relabel' names {min(strangers)}, which is not among the results.")
    analysis = ANALYSES[results[0].analysed().analysis]
    comparables = [analysis.comparable(result.analysed(analysis.name)) for result in results]
    conditions, replicates = (_label(results, key, parameters) for key in (parameters.by, parameters.replicate))
    if not conditions:
        raise UnusableError(_missing(results[0], parameters.by, parameters))
    rows = zip(results, conditions, replicates or [UNLABELLED] * len(results), comparables, strict=True)
    return sorted((Member(*row) for row in rows), key=lambda m: (natural(m.replicate), m.result.name))


def _label(results: Sequence[Stored], key: str, parameters: CompareParameters) -> list[str]:
    """Each result's value, or none if no result has one."""
    values = [(r.summary.labels | parameters.relabel.get(r.name, {})).get(key, "").strip() for r in results]
    if not any(values):
        return []
    if not all(values):
        raise UnusableError(_missing(results[values.index("")], key, parameters))
    for spellings in _grouped(sorted(set(values)), str.casefold).values():
        if len(spellings) > 1:
            raise UnusableError(f"The label {key!r} is both {spellings[0]!r} and {spellings[1]!r}. Spell it one way.")
    return values


def _missing(result: Stored, key: str, parameters: CompareParameters) -> str:
    option = "by" if key == parameters.by else "replicate"
    return (
        f"{_called(result)} has no label {key!r}; it has: {', '.join(result.summary.labels) or 'none'}. "
        f"Label it when it is analysed or in its summary.json, or name another label with '{option}'."
    )


def _called(result: Stored) -> str:
    return f"{result.name} ({result.analysed().input.files[0]})"


def _without_repeats(members: list[Member]) -> tuple[list[Member], list[str]]:
    """One movie that is given twice is not two replicates."""

    def identity(member: Member) -> Hashable:
        summary = member.result.analysed()
        return member.condition, summary.input.checksum, summary.statistics.model_dump_json()

    groups = _grouped(members, identity).values()
    warnings = [
        f"{' and '.join(m.result.name for m in same)} are the same result of the same file, and count once."
        for same in groups
        if len(same) > 1
    ]
    return [same[0] for same in groups], warnings


def _check_alike(members: list[Member]) -> None:
    first = members[0]
    for other in members[1:]:
        for ours, theirs in zip(first.comparable.measures, other.comparable.measures, strict=True):
            if ours.unit != theirs.unit:
                raise _unlike(f"unit of {ours.name}", first, ours.unit, other, theirs.unit)
    for name in {name for member in members for name in member.comparable.scales}:
        having = sorted((m for m in members if name in m.comparable.scales), key=lambda m: m.comparable.scales[name])
        sizes, unit = having[0].comparable.scales[name]
        for other in having[1:]:
            theirs_sizes, their_unit = other.comparable.scales[name]
            pairs = zip(sizes, theirs_sizes, strict=False)
            if unit != their_unit or not all(math.isclose(*pair, rel_tol=SCALE_TOLERANCE) for pair in pairs):
                raise _unlike(name, having[0], _size(sizes, unit), other, _size(theirs_sizes, their_unit))


def _size(sizes: tuple[float, ...], unit: str) -> str:
    return f"{' × '.join(f'{size:.4g}' for size in sizes)} {unit}"


def _unlike(what: str, first: Member, ours: str, other: Member, theirs: str) -> UnusableError:
    return UnusableError(
        f"The results differ in their {what}: {_called(first.result)} has {ours}, but {_called(other.result)} "
        f"has {theirs}. Their numbers cannot be compared. Analyse them with like calibrations, sites and intervals."
    )


def _control_first(conditions: list[str], parameters: CompareParameters) -> list[str]:
    listed = ", ".join(map(repr, conditions))
    if len(conditions) < 2:
        raise UnusableError(f"Every result has the {parameters.by} {listed}. A comparison needs two or more.")
    if parameters.control is not None and parameters.control not in conditions:
        raise UnusableError(f"No result has the {parameters.by} {parameters.control!r}. They have: {listed}.")
    plain = {re.sub(r"[\W_]", "", condition.casefold()): condition for condition in conditions}
    control = parameters.control or next((plain[name] for name in CONTROLS if name in plain), conditions[0])
    return [control, *(condition for condition in conditions if condition != control)]


def _differences(members: list[Member]) -> list[str]:
    """A warning for each parameter that is not the same throughout."""
    settings: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for member in members:
        summary = member.result.summary
        used = summary.parameters.model_dump(mode="json") | {"software_version": summary.software_version}
        for name, value in used.items():
            settings[name][member.condition].add("unset" if value is None else json.dumps(value).strip('"'))
    return [
        f"The parameter {name} differs: "
        + "; ".join(f"{' or '.join(sorted(values))} in {condition}" for condition, values in sorted(groups.items()))
        + ". A difference between conditions may come from that."
        for name, groups in settings.items()
        if len(set().union(*groups.values())) > 1
    ]


def _grouped(items: Iterable, key: Callable) -> dict:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
