"""Charts of pools and hosts."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from hud.ci.models.jobs import JobState
from hud.core.analysis.grouping import group_by
from hud.fleet.queries.history import History, HourRow, Version
from hud.fleet.queries.host_timelines import Stint
from hud.fleet.queries.metric_rows import FigureRow
from hud.ui.charts import LEGEND, Figure, category_axis, escape_label, make_figure, tick_texts, time_text, vertical_line

Days = Mapping[date, FigureRow]
STATES = {
    JobState.PASSED: ("--good", ""),
    JobState.FAILED: ("--bad", "x"),
    JobState.RUNNING: ("--info", "/"),
    JobState.CANCELLED: ("--faint", ""),
}
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x")
KINDS = {"driver": "Driver", "rocm": "ROCm", "image": "Image"}
MAX_LINES = 40
MAX_NAME_LENGTH = 40
MIN_GANTT_HEIGHT = 140
"""Below this, Plotly cuts off the dates and draws the legend over the bars."""


def pools_charts(daily: Mapping[str, Days]) -> dict[str, Figure]:
    """Draw each pool's daily queue time and GPU-hours, by title. A chart with nothing to show is left out."""
    queues = [
        _line(pool, days, "queue_p90_seconds", 1 / 60, marker={"size": 6, "symbol": SYMBOLS[index % len(SYMBOLS)]})
        for index, (pool, days) in enumerate(daily.items())
    ]
    hours = [_bars(pool, days, "gpu_hours") for pool, days in daily.items()]
    return _without_empty(
        {
            "Queue time, 90th percentile": _daily_figure(queues, "Minutes", 300),
            "GPU-hours": _daily_figure(hours, "GPU-hours", 300),
        }
    )


def history_charts(history: History, changes: Sequence[datetime] = ()) -> dict[str, Figure]:
    """Draw the charts of one pool, by title, with a line at the time of each fleet change."""
    days = {row.day: row.figures for row in history.days}

    def minutes(*lines: tuple[str, str, str]) -> Figure | None:
        traces = [_line(name, days, field, 1 / 60, line={"dash": dash}) for name, field, dash in lines]
        return _daily_figure(traces, "Minutes")

    charts = _without_empty(
        {
            "Queue time": minutes(
                ("median", "queue_median_seconds", "solid"), ("90th percentile", "queue_p90_seconds", "dot")
            ),
            "Concurrent jobs, hourly peak": _concurrency_figure(history.hours),
            "Failure rate": _failure_rate_figure(days),
            "GPU-hours": _daily_figure([_bars("GPU-hours", days, "gpu_hours")], "GPU-hours"),
            "Set-up and image pull, medians": minutes(
                ("set-up", "setup_median_seconds", "solid"), ("image pull", "pull_median_seconds", "dot")
            ),
        }
    )
    for chart in charts.values():
        chart["layout"]["shapes"] = [change_line(at) for at in changes]
    return charts


def host_charts(history: History) -> dict[str, Figure]:
    """Draw the charts of a host's page, by title. Queues, set-up and GPU-hours are the pool's, and are on its page."""
    return _without_empty({"Failure rate": _failure_rate_figure({row.day: row.figures for row in history.days})})


def versions_chart(versions: Sequence[Version]) -> Figure | None:
    """Draw a bar over the days on which each version was in use."""
    names = [f"{KINDS[version.kind]} {version.value}" for version in versions]
    # An image's registry would fill its label.
    labels = [f"{KINDS[version.kind]} {version.value.rpartition('/')[2]}" for version in versions]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "base": list(version.daily_jobs),
            "x": [_milliseconds(timedelta(days=1))] * len(version.daily_jobs),
            "y": [escape_label(name)] * len(version.daily_jobs),
            "hovertext": [f"{day}: {jobs:,} jobs" for day, jobs in version.daily_jobs.items()],
            "hoverinfo": "text",
            "marker": {"color": {"driver": "--link", "rocm": "--trunk", "image": "--cyan"}[version.kind]},
        }
        for name, version in zip(names, versions, strict=True)
    ]
    if not traces:
        return None
    figure = _gantt_figure(traces, names, showlegend=False)
    figure["layout"]["yaxis"] |= tick_texts(labels, MAX_NAME_LENGTH)
    return figure


def timeline_chart(
    stints: Sequence[Stint], line_of: Callable[[Stint], str | None], link: Callable[[int], str], now: datetime
) -> Figure | None:
    """Draw a bar for each job, on the busiest rows. `line_of` names a job's row, and `link` gives its URL."""
    rows = group_by((job for job in stints if line_of(job)), lambda job: line_of(job) or "")
    shown = sorted(sorted(rows, key=lambda name: -len(rows[name]))[:MAX_LINES])
    by_state = group_by((job for name in shown for job in rows[name]), lambda job: job.state)
    traces = []
    for state, jobs in sorted(by_state.items()):
        colour, pattern = STATES.get(state, ("--muted", ""))
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": str(state),
                "base": [f"{job.started_at:%Y-%m-%d %H:%M:%S}" for job in jobs],
                "x": [_milliseconds((job.completed_at or now) - job.started_at) for job in jobs],
                "y": [escape_label(line_of(job) or "") for job in jobs],
                "hovertext": [
                    f"{escape_label(job.name)}<br>{state}, from {job.started_at:%d %b %H:%M}" for job in jobs
                ],
                "hoverinfo": "text",
                "customdata": [link(job.job) for job in jobs],
                # The outline keeps a job that failed in seconds visible.
                "marker": {"color": colour, "pattern": {"shape": pattern}, "line": {"color": colour, "width": 1}},
            }
        )
    return _gantt_figure(traces, shown, showlegend=True, legend=LEGEND) if traces else None


def change_line(at: datetime) -> dict[str, Any]:
    """Return the dashed vertical line that marks a fleet change."""
    return vertical_line(time_text(at), "--muted", "dash")


def _gantt_figure(traces: list[Any], names: Sequence[str], **layout: Any) -> Figure:
    """Lay out horizontal bars over time, with a row for each name."""
    y_axis = category_axis(names, MAX_NAME_LENGTH)
    # On a phone, slanted dates would be cut off.
    layout["xaxis"] = {"type": "date", "tickangle": 0}
    height = max(MIN_GANTT_HEIGHT, 70 + 22 * len(names))
    return make_figure(traces, "", height=height, barmode="overlay", bargap=0.35, yaxis=y_axis, **layout)


def _milliseconds(length: timedelta) -> int:
    return max(0, round(length.total_seconds() * 1000))


def _failure_rate_figure(days: Days) -> Figure | None:
    rates = [
        _line("any failure", days, "failure_rate", 100, line={"color": "--bad"}),
        _line("infra", days, "infra_rate", 100, line={"color": "--info", "dash": "dot"}),
    ]
    return _daily_figure(rates, "% of jobs")


def _concurrency_figure(hours: Sequence[HourRow]) -> Figure | None:
    if not hours:
        return None
    counts = [row.most_at_once for row in hours]
    steps = {"x0": time_text(hours[0].hour), "dx": 3_600_000, "y": counts}
    trace = {"name": "jobs", "mode": "lines", "fill": "tozeroy", "line": {"shape": "hv", "width": 1}, **steps}
    return make_figure([trace], "Jobs", showlegend=False, yaxis={"dtick": 1} if max(counts) < 5 else {})


def _points(name: str, days: Days, field: str, scale: float) -> dict[str, Any]:
    """Return a trace's points: each day's `field` times `scale`, with a gap for a day without a value.

    Points stand at noon, so that a change's line falls on the correct side.
    """
    dates = [min(days) + timedelta(days=offset) for offset in range((max(days) - min(days)).days + 1)] if days else []
    values = [getattr(days[day], field) if day in days else None for day in dates]
    return {
        "name": escape_label(name),
        "x": [f"{day} 12:00" for day in dates],
        "y": [None if value is None else round(value * scale, 2) for value in values],
        "xhoverformat": "%e %b",
    }


def _line(name: str, days: Days, field: str, scale: float, **style: Any) -> dict[str, Any]:
    return {"mode": "lines+markers", "marker": {"size": 5}, **_points(name, days, field, scale), **style}


def _bars(name: str, days: Days, field: str) -> dict[str, Any]:
    return {"type": "bar", **_points(name, days, field, 1)}


def _daily_figure(traces: Sequence[dict[str, Any]], unit: str, height: int = 220) -> Figure | None:
    """Draw the traces that have values, or return None if there would only be a line along zero."""
    drawn = [trace for trace in traces if any(value is not None for value in trace["y"])]
    layout = {"barmode": "stack", "showlegend": len(traces) > 1, "legend": LEGEND | {"traceorder": "normal"}}
    return make_figure(drawn, unit, height=height, **layout) if any(any(trace["y"]) for trace in drawn) else None


def _without_empty(charts: Mapping[str, Figure | None]) -> dict[str, Figure]:
    return {title: chart for title, chart in charts.items() if chart}
