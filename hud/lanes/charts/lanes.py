"""Charts of a lane's metrics over time, with the changes to its shards, pool and image marked."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by, split_at_gaps
from hud.lanes.analysis.changes import Aspect
from hud.lanes.models import LaneChange
from hud.lanes.queries.runs import RunOfLane
from hud.lanes.queries.summaries import LaneDay
from hud.ui.charts import GREY, Figure, escape_label, make_figure, time_text, truncate_middle, vertical_line

MAX_CONFIGS = 7
MAX_HOVER_LINES = 8
MAX_NAME_LENGTH = 44
MARKS_ACROSS = 12
Trace = dict[str, Any]


def configs_figure(days: Sequence[LaneDay], changes: Sequence[LaneChange], selection: Selection) -> Figure | None:
    """Draw each day's median time to result for the configs that ran most."""
    by_config = group_by((day for day in days if day.result_seconds is not None), lambda day: day.config)
    busiest = sorted(by_config, key=lambda config: -sum(day.runs for day in by_config[config]))[:MAX_CONFIGS]
    unnamed = "no config" if len(busiest) > 1 else "all lanes"
    traces = [
        _daily_trace(config or unnamed, by_config[config], "result_seconds", 60)
        for config in sorted(busiest, key=lambda config: (config is None, config))
    ]
    return _figure_with_changes(traces, "Time to result, min", changes, selection, name_lanes=True)


def times_figure(
    runs: Sequence[RunOfLane] | None,
    days: Sequence[LaneDay],
    changes: Sequence[LaneChange],
    selection: Selection,
    limit: int | None,
) -> Figure | None:
    """Draw the time to result and the longest job of each run, or each day's median if `runs` is None."""
    names = {"result_seconds": "commit to result", "longest_seconds": "longest job"}
    if runs is None:
        traces = [_daily_trace(name, days, field, 60) for field, name in names.items()]
    else:
        traces = [_run_trace(name, runs, field, 60) for field, name in names.items()]
        # With one job in a run, the two times coincide.
        traces[1]["marker"]["size"] = 4
        traces.append(_run_trace("timed out", runs, "limit_seconds", 60, "x"))
        traces[2]["marker"] |= {"color": "--bad", "size": 8}
    figure = _figure_with_changes(traces, "Minutes", changes, selection)
    if figure and limit:
        across = {"xref": "paper", "x0": 0, "x1": 1, "y0": limit / 60, "y1": limit / 60}
        figure["layout"]["shapes"].append(
            {"type": "line", "line": {"color": GREY, "width": 1, "dash": "dash"}, **across}
        )
        label = {"text": "time limit", "xref": "paper", "x": 0, "y": limit / 60, "xanchor": "left", "yanchor": "bottom"}
        figure["layout"]["annotations"].append(label | {"showarrow": False})
    return figure


def tests_figure(
    runs: Sequence[RunOfLane] | None, days: Sequence[LaneDay], changes: Sequence[LaneChange], selection: Selection
) -> Figure | None:
    """Draw the number of tests in each run, or each day's median if `runs` is None."""
    trace = _daily_trace("tests", days, "tests") if runs is None else _run_trace("tests", runs, "tests")
    return _figure_with_changes([trace], "Tests in a run", changes, selection, height=200, showlegend=False)


def pass_rate_figure(days: Sequence[LaneDay], changes: Sequence[LaneChange], selection: Selection) -> Figure | None:
    """Draw the share of each day's jobs that passed."""
    trace = _daily_trace("passed", days, "pass_rate", 0.01)
    trace["text"] = [f"{day.passed_jobs} of {day.passed_jobs + day.failed_jobs} jobs" for day in days]
    return _figure_with_changes(
        [trace], "% of jobs passed", changes, selection, height=200, showlegend=False, yaxis={"range": [-4, 104]}
    )


def lane_change_text(change: LaneChange) -> str:
    """Describe a lane change in a few words: "shards 2 → 4"."""
    if change.aspect == Aspect.SHARDS:
        return f"shards {change.old} → {change.new}"
    old = truncate_middle(change.old, MAX_NAME_LENGTH)
    new = truncate_middle(change.new, MAX_NAME_LENGTH)
    return f"{change.aspect} {old} → {new}"


def _daily_trace(name: str, days: Sequence[LaneDay], field: str, unit: float = 1) -> Trace:
    """Return a line through each day's value of `field`, divided by `unit`."""
    values = [getattr(day, field) for day in days]
    return {
        "name": escape_label(name),
        "mode": "lines+markers",
        "marker": {"size": 5},
        "line": {"width": 1.5},
        "x": [f"{day.day} 12:00" for day in days],
        "y": [None if value is None else round(value / unit, 1) for value in values],
    }


def _run_trace(name: str, runs: Sequence[RunOfLane], field: str, unit: float = 1, symbol: str = "circle") -> Trace:
    """Return a marker for each run's value of `field`, divided by `unit`. Pull requests' runs are hollow."""
    known = [run for run in runs if getattr(run, field) is not None]
    return {
        "name": name,
        "mode": "markers",
        "marker": {"size": 6, "symbol": [f"{symbol}-open" if run.pull else symbol for run in known]},
        "x": [time_text(run.created_at) for run in known],
        "y": [round(getattr(run, field) / unit, 1) for run in known],
        "text": [f"#{run.pull}" if run.pull else escape_label(f"{run.branch} {run.sha[:7]}") for run in known],
    }


def _figure_with_changes(
    traces: Sequence[Trace],
    title: str,
    changes: Sequence[LaneChange],
    selection: Selection,
    name_lanes: bool = False,
    **layout: Any,
) -> Figure | None:
    """Draw the traces with a labelled line at each lane change, or return None if they are empty."""
    if not any(value is not None for trace in traces for value in trace["y"]):
        return None
    length = selection.last - selection.since
    line_groups = split_at_gaps(changes, lambda change: change.at, length / 200)
    lines = [vertical_line(time_text(group[0].at)) for group in line_groups]
    labels = [_change_annotation(group, name_lanes) for group in _group_close_changes(changes, length / MARKS_ACROSS)]
    defaults: dict[str, Any] = {"height": 270, "showlegend": True, "margin": {"t": 24, "r": 8, "b": 24, "l": 40}}
    return make_figure(traces, title, shapes=lines, annotations=labels, **defaults | layout)


def _group_close_changes(changes: Sequence[LaneChange], width: timedelta) -> list[list[LaneChange]]:
    """Group the changes whose labels would overlap, so that they can share one."""
    groups: list[list[LaneChange]] = []
    for change in changes:
        if not groups or change.at - groups[-1][0].at > width:
            groups.append([])
        groups[-1].append(change)
    return groups


def _change_annotation(changes: Sequence[LaneChange], name_lanes: bool) -> dict[str, Any]:
    """Return one label for these changes, which lists them on hover."""
    lines = []
    for change in changes[:MAX_HOVER_LINES]:
        prefix = f"{change.lane.name}: " if name_lanes else ""
        lines.append(escape_label(prefix + lane_change_text(change)))
    if len(changes) > MAX_HOVER_LINES:
        lines.append(f"and {len(changes) - MAX_HOVER_LINES} more")
    return {
        "text": ", ".join(aspect for aspect in Aspect if any(change.aspect == aspect for change in changes)),
        "hovertext": "<br>".join(lines),
        "x": time_text(changes[0].at),
        "yref": "paper",
        "y": 1,
        "yanchor": "bottom",
        "showarrow": False,
    }
