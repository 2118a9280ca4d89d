"""A comparison in one sentence."""

from collections.abc import Sequence

from hud.core.analysis.formatting import duration_text
from hud.fleet.analysis.comparison import DECIDING_MEASURES, SIGNIFICANT_OUTCOMES, Difference, Measure, Outcome
from hud.fleet.analysis.confidence_intervals import MIN_RUNS

MEASURE_NAMES = {
    Measure.RESULT: "time to result",
    Measure.QUEUE: "queue time",
    Measure.SETUP: "set-up time",
    Measure.PULL: "image-pull time",
    Measure.GPU_HOURS: "GPU-hours a run",
    Measure.FAILURES: "failure rate",
    Measure.INFRA: "infra failure rate",
}
CHANGE_PHRASES = {
    Outcome.BETTER: "The change paid off",
    Outcome.WORSE: "The change did not pay off",
    Outcome.MIXED: "The change is a trade",
    Outcome.UNCLEAR: "The change made no clear difference",
    Outcome.TOO_FEW: "Too few runs to say whether the change paid off",
}
TWO_SIDES_PHRASES = {
    Outcome.BETTER: "{b} does better than {a}",
    Outcome.WORSE: "{b} does worse than {a}",
    Outcome.MIXED: "{b} is a trade against {a}",
    Outcome.UNCLEAR: "{b} does not clearly differ from {a}",
    Outcome.TOO_FEW: "Too few runs to compare {b} with {a}",
}


def measure_title(measure: Measure) -> str:
    return MEASURE_NAMES[measure][0].upper() + MEASURE_NAMES[measure][1:]


def value_text(measure: Measure, value: float) -> str:
    if measure in (Measure.FAILURES, Measure.INFRA):
        return f"{value:.1%}" if 0 < value < 0.1 else f"{value:.0%}"
    if measure == Measure.GPU_HOURS:
        return f"{value:,.1f}" if value >= 1 else f"{value:.2f}"
    # Whole minutes would hide the difference between two short times.
    return f"{value / 60:.1f} min" if 59.5 <= value < 597 else duration_text(value)


def change_text(measure: Measure, change: float) -> str:
    sign = "\N{MINUS SIGN}" if change < 0 else "+"
    return sign + value_text(measure, abs(change)).replace("%", " points")


def comparison_sentence(
    found: Sequence[Difference], outcome: Outcome, names: tuple[str, str] | None, lost: int, gained: int
) -> str:
    """Without `names`, the sides are before and after a change. `lost` and `gained` count tests."""
    opening = TWO_SIDES_PHRASES[outcome].format(a=names[0], b=names[1]) if names else CHANGE_PHRASES[outcome]
    headline = [item for item in found if item.measure in DECIDING_MEASURES]
    alike = [MEASURE_NAMES[item.measure] for item in headline if item.outcome in (Outcome.UNCLEAR, Outcome.SLIGHT)]
    if outcome == Outcome.TOO_FEW:
        figures = f": {_shortage(headline, names)}"
    elif outcome == Outcome.UNCLEAR:
        figures = f" in {_listed(alike, 'or')}"
    else:
        figures = ": " + _listed([_clause(item) for item in headline if item.outcome in SIGNIFICANT_OUTCOMES])
        figures += f", with no clear difference in {_listed(alike, 'or')}" if alike else ""
    # The name of a pool or a branch keeps its case.
    opening = opening.replace("the ", "The ", 1) if opening.startswith("the ") else opening
    return f"{opening}{figures}{_tests(names, lost, gained)}."


def _shortage(headline: Sequence[Difference], names: tuple[str, str] | None) -> str:
    scarce = next((item for item in headline if item.outcome == Outcome.TOO_FEW), None)
    a, b = (side.runs if side else 0 for side in ((scarce.a, scarce.b) if scarce else (None, None)))
    counts = f"{names[1]} has {b} and {names[0]} has {a}" if names else f"{a} finished before it and {b} after"
    return f"{counts}, and each side needs {MIN_RUNS}"


def _tests(names: tuple[str, str] | None, lost: int, gained: int) -> str:
    count = lost or gained
    tests, verb = (f"{count:,} tests", "run") if count > 1 else ("1 test", "runs")
    if lost:
        return f"; {tests} ran only in {names[0]}" if names else f"; however, {tests} no longer {verb}"
    if gained:
        return f"; {tests} ran only in {names[1]}" if names else f"; {tests} now {verb} that did not before"
    return ""


def _clause(item: Difference) -> str:
    before, after = (value_text(item.measure, side.value) for side in (item.a, item.b) if side)
    way = "down" if item.outcome == Outcome.BETTER else "up"
    share = (
        "" if item.measure == Measure.FAILURES or item.relative_change is None else f" {abs(item.relative_change):.0%}"
    )
    return f"{MEASURE_NAMES[item.measure]} {way}{share} ({before} to {after})"


def _listed(parts: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
