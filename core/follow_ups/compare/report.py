"""A comparison's part of report.html."""

from core.follow_ups.compare.design import Design
from core.follow_ups.compare.figures import histograms, superplots
from core.follow_ups.compare.models import CompareStatistics, Test
from core.follow_ups.compare.wording import effect_of, group_rows, p_value, title_of
from core.results.report import Report, Table

SIGNIFICANT = 0.05
TEST_NAMES = {"paired t": "paired t-tests", "Welch t": "Welch's t-tests"}


def draw(design: Design, found: CompareStatistics) -> Report:
    counts = [len(design.replicates(condition)) for condition in design.conditions]
    differing = sum(test.p_adjusted < SIGNIFICANT for test in found.tests)
    headline = {
        "Control": found.control,
        "Results": str(found.results),
        "Replicates": " and ".join(map(str, counts)),
        f"Differ at p < {SIGNIFICANT}": f"{differing} of {len(found.tests)}" if found.tests else "Not tested",
    }
    tables = [_tests(found.tests)] * bool(found.tests)
    tables += [Table("Measures", "Mean ± SD of the n replicates' means.", ["", *found.conditions], group_rows(found))]
    pictures = [superplots(design, found.tests), *histograms(design)]
    return Report(design.title, headline, pictures, _methods(found), tables)


def _tests(tests: list[Test]) -> Table:
    rows = [
        (title_of(t.measure), t.condition, effect_of(t), p_value(t.p_adjusted), f"{t.test}, df = {t.df:.3g}")
        for t in tests
    ]
    caption = (
        "A ratio of 0.5 means half of the control. p is adjusted for the number of tests in this table; "
        "the intervals are not. A large p does not show that conditions are alike: see how wide the interval is."
    )
    return Table("Tests", caption, ("Measure", "Condition", "Effect (95% CI)", "Adjusted p", "Test"), rows)


def _methods(found: CompareStatistics) -> str:
    averaged = f"The {found.results} results were averaged within each replicate."
    if not found.tests:
        return f"{averaged} No test was made."
    names = " and ".join(sorted({TEST_NAMES[test.test] for test in found.tests}))
    plain = sorted({title_of(test.measure).lower() for test in found.tests if test.effect == "difference"})
    exception = f" (for {', '.join(plain)}, on the means themselves)" if plain else ""
    return (
        f"{averaged} Conditions were compared with {found.control} by two-sided {names} on the logarithms of the "
        f"replicates' means{exception}. Effects are ratios of geometric means, with 95% confidence intervals. "
        f"P-values were adjusted for {len(found.tests)} tests by the method of Benjamini and Hochberg."
    )
