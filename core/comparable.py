"""What an analysis offers to a comparison of conditions."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from pydantic import BaseModel, Field


class Histogram(BaseModel):
    """`counts[i]` is how often `values[i]` occurs. Values that never occur are left out."""

    values: list[int] = Field(examples=[[1, 2, 3]])
    counts: list[int] = Field(examples=[[410, 96, 12]])


@dataclass(frozen=True)
class Measure:
    """One number of one result, in the best unit that its calibration allows."""

    name: str
    unit: str
    value: float | None
    tested: bool = False
    """Whether by default. Each further test costs the others power, so only the main questions are."""
    points: tuple[str, ...] = ()
    """The table and column of the single observations behind it, then any columns that are true of those left out."""


@dataclass(frozen=True)
class Comparable:
    """`scales` are the sizes that the measures depend on. Results must agree in them, and in every unit."""

    measures: list[Measure]
    scales: dict[str, tuple[tuple[float, ...], str]]
    part: Hashable = None
    """What tells independent samples within one image apart."""
    method: Hashable = None
    """Methods differ in their numbers by more than most conditions do, so a mix of them is not tested."""
    histograms: dict[tuple[str, str], Histogram] = field(default_factory=dict)
    """By what lies along each axis."""
