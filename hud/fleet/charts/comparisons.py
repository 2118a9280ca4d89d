"""Charts of the runs behind a comparison, with a marker for each."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from hud.fleet.analysis.comparison import Measure, RunSample
from hud.fleet.analysis.comparison_text import measure_title
from hud.fleet.charts.pools import SYMBOLS, change_line
from hud.fleet.queries.comparisons import RunComparison
from hud.ui.charts import LEGEND, Figure, escape_label, make_figure, time_text

UNITS = {
    Measure.RESULT: ("Minutes", 60),
    Measure.GPU_HOURS: ("GPU-hours", 1),
    Measure.QUEUE: ("Minutes", 60),
    Measure.PULL: ("Minutes", 60),
}
STYLES = (("--warn", "-open"), ("--link", ""))
MAX_MARKS = 250


def comparison_charts(comparison: RunComparison, link: Callable[[int], str]) -> dict[str, Figure]:
    """Draw a chart for each measure, by title. `link` gives a run's URL.

    A marker's colour and filling show its side, and its shape shows its workflow.
    """
    workflows = sorted({run.workflow for runs in comparison.runs for run in runs})
    symbols = {name: SYMBOLS[index % len(SYMBOLS)] for index, name in enumerate(workflows)}
    labels = {name: escape_label(name) for name in workflows}
    change = comparison.sides.change
    charts = {}
    for measure, (unit, scale) in UNITS.items():
        value_of = attrgetter(measure.value)
        traces = []
        for name, runs, (colour, filling) in zip(comparison.sides.names, comparison.runs, STYLES, strict=True):
            shown = _downsample([run for run in runs if value_of(run) is not None])
            if not shown:
                continue
            marker = {"size": 7, "color": colour, "symbol": [symbols[run.workflow] + filling for run in shown]}
            traces.append(
                {
                    "name": escape_label(name),
                    "mode": "markers",
                    "x": [time_text(run.created_at) for run in shown],
                    "y": [round(value_of(run) / scale, 2) for run in shown],
                    "text": [labels[run.workflow] for run in shown],
                    "customdata": [link(run.run) for run in shown],
                    "marker": marker,
                }
            )
        if traces:
            shapes = [change_line(change.began_at)] if change else []
            charts[measure_title(measure)] = make_figure(traces, unit, showlegend=True, legend=LEGEND, shapes=shapes)
    return charts


def _downsample(runs: Sequence[RunSample]) -> Sequence[RunSample]:
    """Keep every nth run, so that at most `MAX_MARKS` are left."""
    return runs[:: 1 + (len(runs) - 1) // MAX_MARKS] if runs else runs
