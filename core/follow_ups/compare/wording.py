"""A comparison's numbers as people read them."""

from core.follow_ups.compare.models import CompareStatistics, Group, Test


def title_of(measure: str, unit: str = "") -> str:
    return measure.replace("_", " ").capitalize() + (f" ({unit})" if unit else "")


def effect_of(test: Test) -> str:
    size = f"×{test.estimate:.3g}" if test.effect == "ratio" else f"{test.estimate:+.3g} {test.unit}".strip()
    return f"{size} ({test.ci_low:.3g} to {test.ci_high:.3g})"


def p_value(p: float) -> str:
    return f"{p:.2g}" if p >= 1e-4 else "< 0.0001"


def group_rows(found: CompareStatistics) -> list[list[str]]:
    """For each measure, its title and then its mean ± SD in each condition."""
    rows: dict[str, list[str]] = {}
    for group in found.groups:
        rows.setdefault(group.measure, [title_of(group.measure, group.unit)]).append(_spread(group))
    return list(rows.values())


def _spread(group: Group) -> str:
    if group.mean is None:
        return "–"
    return f"{group.mean:.3g}{'' if group.sd is None else f' ± {group.sd:.2g}'} (n = {group.replicates})"
