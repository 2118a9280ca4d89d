"""Puts a comparison and its values into words."""

from collections.abc import Sequence

from hud.core.analysis.formatting import duration_text
from hud.fleet.analysis.comparison import DECIDING_MEASURES, SIGNIFICANT_OUTCOMES, Difference, Measure, Outcome
from hud.fleet.analysis.confidence_intervals import MIN_RUNS

MEASURE_NAMES = {
    Measure.RESULT: "time to result",
    Measure.QUEUE: "queue time",
    Measure.SETUP: "set-up time",
    Measure.PULL: "image-pull time",
    Measure.GPU_HOURS: "GPU-hours per run",
    Measure.FAILURES: "failure rate",
    Measure.INFRA: "infra failure rate",
}
CHANGE_PHRASES = {
    Outcome.BETTER: "The change paid off",
    Outcome.WORSE: "The change did not pay off",
    Outcome.MIXED: "The change is a trade-off",
    Outcome.UNCLEAR: "The change made no clear difference",
    Outcome.TOO_FEW: "Too few runs to say whether the change paid off",
}
TWO_SIDES_PHRASES = {
    Outcome.BETTER: "{b} does better than {a}",
    Outcome.WORSE: "{b} does worse than {a}",
    Outcome.MIXED: "{b} is a trade-off against {a}",
    Outcome.UNCLEAR: "{b} does not clearly differ from {a}",
    Outcome.TOO_FEW: "Too few runs to compare {b} with {a}",
}


def measure_title(measure: Measure) -> str:
    """Return a measure's name with a capital first letter."""
    return MEASURE_NAMES[measure][0].upper() + MEASURE_NAMES[measure][1:]


def value_text(measure: Measure, value: float) -> str:
    """Format a value of a measure as a percentage, GPU-hours or a duration."""
    if measure in (Measure.FAILURES, Measure.INFRA):
        return f"{value:.1%}" if 0 < value < 0.1 else f"{value:.0%}"
    if measure == Measure.GPU_HOURS:
        return f"{value:,.1f}" if value >= 1 else f"{value:.2f}"
    # Whole minutes would hide the difference between two short times.
    return f"{value / 60:.1f} min" if 59.5 <= value < 597 else duration_text(value)


def change_text(measure: Measure, change: float) -> str:
    """Format a change in a measure with its sign. A rate changes in points."""
    sign = "\N{MINUS SIGN}" if change < 0 else "+"
    return sign + value_text(measure, abs(change)).replace("%", " points")


def comparison_sentence(
    found: Sequence[Difference], outcome: Outcome, names: tuple[str, str] | None, lost: int, gained: int
) -> str:
    """Summarize the differences in `found` and their overall outcome in one sentence.

    Without `names`, the sides are before and after a change. `lost` and `gained` count the tests that ran only on side
    A and only on side B.
    """
    opening = TWO_SIDES_PHRASES[outcome].format(a=names[0], b=names[1]) if names else CHANGE_PHRASES[outcome]
    headline = [difference for difference in found if difference.measure in DECIDING_MEASURES]
    unchanged = [
        MEASURE_NAMES[difference.measure]
        for difference in headline
        if difference.outcome in (Outcome.UNCLEAR, Outcome.SLIGHT)
    ]
    if outcome == Outcome.TOO_FEW:
        details = f": {_too_few_runs_text(headline, names)}"
    elif outcome == Outcome.UNCLEAR:
        details = f" in {_join_words(unchanged, 'or')}"
    else:
        details = ": " + _join_words(
            [_difference_text(difference) for difference in headline if difference.outcome in SIGNIFICANT_OUTCOMES]
        )
        if unchanged:
            details += f", with no clear difference in {_join_words(unchanged, 'or')}"
    # The name of a pool or a branch keeps its case.
    opening = opening.replace("the ", "The ", 1) if opening.startswith("the ") else opening
    return f"{opening}{details}{_one_sided_tests_text(names, lost, gained)}."


def _too_few_runs_text(headline: Sequence[Difference], names: tuple[str, str] | None) -> str:
    """Say how many runs each side has for the first measure that has too few, and how many it needs."""
    scarce = next((difference for difference in headline if difference.outcome == Outcome.TOO_FEW), None)
    a = scarce.a.runs if scarce and scarce.a else 0
    b = scarce.b.runs if scarce and scarce.b else 0
    counts = f"{names[1]} has {b} and {names[0]} has {a}" if names else f"{a} finished before it and {b} after"
    return f"{counts}, and each side needs {MIN_RUNS}"


def _one_sided_tests_text(names: tuple[str, str] | None, lost: int, gained: int) -> str:
    """Return the clause about tests that were lost or, if none were, gained. It may be empty."""
    count = lost or gained
    tests = f"{count:,} tests" if count > 1 else "1 test"
    verb = "run" if count > 1 else "runs"
    if lost:
        return f"; {tests} ran only in {names[0]}" if names else f"; however, {tests} no longer {verb}"
    if gained:
        return f"; {tests} ran only in {names[1]}" if names else f"; {tests} now {verb} that did not before"
    return ""


def _difference_text(difference: Difference) -> str:
    """Describe a clear difference: "time to result down 20% (50 min to 40 min)"."""
    before, after = (value_text(difference.measure, side.value) for side in (difference.a, difference.b) if side)
    direction = "down" if difference.outcome == Outcome.BETTER else "up"
    share = ""
    if difference.measure != Measure.FAILURES and difference.relative_change is not None:
        share = f" {abs(difference.relative_change):.0%}"
    return f"{MEASURE_NAMES[difference.measure]} {direction}{share} ({before} to {after})"


def _join_words(parts: Sequence[str], word: str = "and") -> str:
    """Join phrases as in "a, b and c"."""
    return f" {word} ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
