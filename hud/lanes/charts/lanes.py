"""A lane's figures over time, with the changes to its shards, pool and image marked."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from hud.ci.queries.windows import Window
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


def configs_figure(days: Sequence[LaneDay], changes: Sequence[LaneChange], window: Window) -> Figure | None:
    """The configs that ran most."""
    by_config = group_by((day for day in days if day.result_seconds is not None), lambda day: day.config)
    busiest = sorted(by_config, key=lambda config: -sum(day.runs for day in by_config[config]))[:MAX_CONFIGS]
    rest = "no config" if len(busiest) > 1 else "all lanes"
    traces = [
        _daily(config or rest, by_config[config], "result_seconds", 60)
        for config in sorted(busiest, key=lambda config: (config is None, config))
    ]
    return _marked(traces, "Minutes to a result", changes, window, name_lanes=True)


def times_figure(
    runs: Sequence[RunOfLane] | None,
    days: Sequence[LaneDay],
    changes: Sequence[LaneChange],
    window: Window,
    limit: int | None,
) -> Figure | None:
    """A mark for each run; without `runs`, each day's median."""
    names = {"result_seconds": "commit to result", "longest_seconds": "longest job"}
    if runs is None:
        traces = [_daily(name, days, field, 60) for field, name in names.items()]
    else:
        traces = [_each(name, runs, field, 60) for field, name in names.items()]
        traces.append(_each("ran out of time", runs, "limit_seconds", 60, "x"))
    found = _marked(traces, "Minutes", changes, window)
    if found and limit:
        across = {"xref": "paper", "x0": 0, "x1": 1, "y0": limit / 60, "y1": limit / 60}
        found["layout"]["shapes"].append(
            {"type": "line", "line": {"color": GREY, "width": 1, "dash": "dash"}, **across}
        )
        note = {"text": "time limit", "xref": "paper", "x": 0, "y": limit / 60, "xanchor": "left", "yanchor": "bottom"}
        found["layout"]["annotations"].append(note | {"showarrow": False})
    return found


def tests_figure(
    runs: Sequence[RunOfLane] | None, days: Sequence[LaneDay], changes: Sequence[LaneChange], window: Window
) -> Figure | None:
    trace = _daily("tests", days, "tests") if runs is None else _each("tests", runs, "tests")
    return _marked([trace], "Tests in a run", changes, window, height=200, showlegend=False)


def pass_rate_figure(days: Sequence[LaneDay], changes: Sequence[LaneChange], window: Window) -> Figure | None:
    trace = _daily("passed", days, "pass_rate", 0.01)
    trace["text"] = [f"{day.passed_jobs} of {day.passed_jobs + day.failed_jobs} jobs" for day in days]
    return _marked(
        [trace], "% of jobs passed", changes, window, height=200, showlegend=False, yaxis={"range": [-4, 104]}
    )


def lane_change_text(change: LaneChange) -> str:
    if change.aspect == Aspect.SHARDS:
        return f"shards {change.old} → {change.new}"
    old = truncate_middle(change.old, MAX_NAME_LENGTH)
    new = truncate_middle(change.new, MAX_NAME_LENGTH)
    return f"{change.aspect} {old} → {new}"


def _daily(name: str, days: Sequence[LaneDay], field: str, unit: float = 1) -> Trace:
    return {
        "name": escape_label(name),
        "mode": "lines+markers",
        "marker": {"size": 5},
        "line": {"width": 1.5},
        "x": [f"{day.day} 12:00" for day in days],
        "y": [None if (value := getattr(day, field)) is None else round(value / unit, 1) for day in days],
    }


def _each(name: str, runs: Sequence[RunOfLane], field: str, unit: float = 1, symbol: str = "circle") -> Trace:
    """Pull requests' runs are hollow."""
    known = [run for run in runs if getattr(run, field) is not None]
    return {
        "name": name,
        "mode": "markers",
        "marker": {"size": 6, "symbol": [f"{symbol}-open" if run.pull else symbol for run in known]},
        "x": [time_text(run.created_at) for run in known],
        "y": [round(getattr(run, field) / unit, 1) for run in known],
        "text": [f"#{run.pull}" if run.pull else escape_label(f"{run.branch} {run.sha[:7]}") for run in known],
    }


def _marked(
    traces: Sequence[Trace],
    title: str,
    changes: Sequence[LaneChange],
    window: Window,
    name_lanes: bool = False,
    **layout: Any,
) -> Figure | None:
    if not any(value is not None for trace in traces for value in trace["y"]):
        return None
    moments = [
        own[0].at for own in split_at_gaps(changes, lambda change: change.at, (window.until - window.since) / 200)
    ]
    usual: dict[str, Any] = {"height": 270, "showlegend": True, "margin": {"t": 24, "r": 8, "b": 24, "l": 40}}
    notes = [_note(own, name_lanes) for own in _close_together(changes, (window.until - window.since) / MARKS_ACROSS)]
    lines = [vertical_line(time_text(at)) for at in moments]
    return make_figure(traces, title, shapes=lines, annotations=notes, **usual | layout)


def _close_together(changes: Sequence[LaneChange], width: timedelta) -> list[list[LaneChange]]:
    """Those whose labels would overlap share one."""
    groups: list[list[LaneChange]] = []
    for change in changes:
        if not groups or change.at - groups[-1][0].at > width:
            groups.append([])
        groups[-1].append(change)
    return groups


def _note(changes: Sequence[LaneChange], name_lanes: bool) -> dict[str, Any]:
    lines = [escape_label(f"{change.lane.name}: " * name_lanes + lane_change_text(change)) for change in changes]
    more = [f"and {len(lines) - MAX_HOVER_LINES} more"] * (len(lines) > MAX_HOVER_LINES)
    return {
        "text": ", ".join(aspect for aspect in Aspect if any(change.aspect == aspect for change in changes)),
        "hovertext": "<br>".join(lines[:MAX_HOVER_LINES] + more),
        "x": time_text(changes[0].at),
        "yref": "paper",
        "y": 1,
        "yanchor": "bottom",
        "showarrow": False,
    }
