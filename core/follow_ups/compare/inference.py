"""The t-test between two conditions' replicates, of which none, some or all are paired."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

FEWEST_REPLICATES = 3  # Two give a spread that is little more than a guess.
CONFIDENCE = 0.95
ROUNDING = 1e-9  # A standard error of less than this share of the values is none.


class UntestableError(Exception):
    """Its message ends the sentence "… was not tested, because"."""


class Contrast(NamedTuple):
    test: Literal["paired t", "Welch t", "partly paired t"]
    pairs: int
    effect: Literal["ratio", "difference"]
    estimate: float
    ci_low: float
    ci_high: float
    t: float
    df: float
    p: float


def contrast(control: Mapping[str, float], other: Mapping[str, float], paired: bool = True) -> Contrast:
    """`other` against `control`, each a value by replicate. Biology varies by factors, so logarithms are tested.

    This is the second test of Derrick, Russ, Toher and White (2017) for partly overlapping samples. It is exactly
    the paired test if all replicates are shared, and Welch's if none is.
    """
    if min(len(control), len(other)) < FEWEST_REPLICATES:
        raise UntestableError(
            f"a test needs {FEWEST_REPLICATES} replicates a side, and there are {len(other)} and {len(control)}"
        )
    shared = [name for name in control if paired and name in other]
    shared = shared if len(shared) >= FEWEST_REPLICATES else []  # Fewer pairs show no correlation.
    ratio = min(*control.values(), *other.values()) > 0
    a, b = (np.array([side[name] for name in dict.fromkeys([*shared, *side])]) for side in (control, other))
    a, b = (np.log(a), np.log(b)) if ratio else (a, b)
    error, df = _error_and_freedom(a, b, len(shared))
    change = b.mean() - a.mean()
    bounds = change + stats.t.ppf((1 + CONFIDENCE) / 2, df) * error * np.array([0, -1, 1])
    estimate, low, high = (np.exp(bounds) if ratio else bounds).tolist()
    return Contrast(
        test="Welch t"
        if not shared
        else "paired t"
        if len(a) == len(b) == len(shared)
        else "partly paired t",
        pairs=len(shared),
        effect="ratio" if ratio else "difference",
        estimate=estimate,
        ci_low=low,
        ci_high=high,
        t=change / error,
        df=df,
        p=2 * stats.t.sf(abs(change / error), df),
    )


def _error_and_freedom(a: np.ndarray, b: np.ndarray, pairs: int) -> tuple[float, float]:
    """Of the difference between the means. The first `pairs` values of each belong together."""
    of_a, of_b = a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)
    varies = pairs and np.ptp(a[:pairs]) and np.ptp(b[:pairs])
    correlation = np.corrcoef(a[:pairs], b[:pairs])[0, 1] if varies else 0
    variance = of_a + of_b - 2 * correlation * a.std(ddof=1) * b.std(ddof=1) * pairs / (len(a) * len(b))
    if not variance > ROUNDING * (of_a + of_b) + (ROUNDING * np.abs(a).max()) ** 2:
        raise UntestableError("its replicates do not vary")
    welch, single = (
        (of_a + of_b) ** 2 / (of_a**2 / (len(a) - 1) + of_b**2 / (len(b) - 1)),
        len(a) + len(b) - 2 * pairs,
    )
    return np.sqrt(variance), pairs - 1 + (welch - pairs + 1) * single / (len(a) + len(b))


def adjusted(p_values: list[float]) -> list[float]:
    """By Benjamini and Hochberg. If nothing differs, the chance that any is under 0.05 is at most 5%."""
    return stats.false_discovery_control(p_values).tolist() if p_values else []
