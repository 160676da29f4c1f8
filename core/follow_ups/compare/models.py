"""What a user may set for a comparison, and the `statistics` of its summary."""

from typing import Literal

from pydantic import BaseModel, Field

from core.follow_ups.follow_up import Parameters


class CompareParameters(Parameters):
    """Which labels make the groups, and what is tested."""

    by: str = Field("condition", min_length=1, description="The label whose values are compared.")
    replicate: str = Field("replicate", min_length=1, description="The label of the test's unit.")
    control: str | None = Field(
        None, description="What the others are compared with. Unset: one with a name such as control or WT."
    )
    paired: bool = Field(True, description="Whether replicates of one name belong together, as those of one day do.")
    measures: list[str] = Field([], description="Those to test. Unset, the analysis's main ones.")
    names: str | None = Field(
        None, max_length=200, description="Takes labels from each input's name, as `{condition}_{replicate}*` does."
    )
    relabel: dict[str, dict[str, str]] = Field(
        {}, description="Labels to use in place of a result's own, by its job's id or its folder."
    )


class Group(BaseModel):
    """One measure in one condition, over the means of its replicates."""

    measure: str = Field(description="What is described, in which condition.")
    unit: str
    condition: str
    results: int = Field(description="How many have the measure, in how many replicates.")
    replicates: int
    mean: float | None = Field(description="Over the replicates' means.")
    sd: float | None


class Test(BaseModel):
    """One measure in one condition against the control."""

    measure: str = Field(description="What was tested, in which condition against which.")
    unit: str
    condition: str
    control: str
    test: Literal["paired t", "Welch t"] = Field(description="`paired t` or `Welch t`, and the number of pairs.")
    pairs: int
    effect: Literal["ratio", "difference"] = Field(description="`ratio` or, if some replicate has a 0, `difference`.")
    estimate: float = Field(description="Of the geometric means for a ratio; in `unit` for a difference.")
    ci_low: float = Field(description="The 95% confidence interval, which is not adjusted.")
    ci_high: float
    t: float = Field(description="The statistic, and its degrees of freedom.")
    df: float
    p: float = Field(description="Two-sided.")
    p_adjusted: float = Field(description="By Benjamini and Hochberg, over all of `tests`.")


class CompareStatistics(BaseModel):
    """The summary's warnings say why any test is missing."""

    analysis: str
    control: str
    conditions: list[str]
    results: int
    groups: list[Group]
    tests: list[Test]
