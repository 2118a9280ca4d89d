"""The timeline of a run's jobs, and the planner's predictions."""

from collections.abc import Sequence
from typing import Any

from hud.core.analysis.formatting import duration_text
from hud.lanes.queries.planner import CheckedRun, ShardAdvice
from hud.lanes.queries.timeline import PARTS, RunTimeline, TimedJob
from hud.ui.charts import LEGEND, Figure, escape_label, make_figure, tick_texts, time_text, vertical_line

COLOURS = {
    "build": "#8f6bd0",
    "queue": "#aab1bc",
    "setup": "#e0a526",
    "pull": "#d55e00",
    "test": "#2f7fd1",
    "teardown": "#1fa187",
    "other": "#6b7686",
}
"""Fixed, so that a part has one colour in every run and in both themes."""
MAX_LABEL_LENGTH = 60


def timeline_figure(timeline: RunTimeline, jobs: Sequence[TimedJob]) -> Figure | None:
    def trace(part: str) -> dict[str, Any]:
        own = [(row, job, item) for row, job in enumerate(jobs) for item in job.stretches if item.part == part]
        return {
            "type": "bar",
            "orientation": "h",
            "name": PARTS[part],
            "y": [row for row, _, _ in own],
            "base": [round((item.start - timeline.start).total_seconds() / 60, 2) for _, _, item in own],
            "x": [round(item.seconds / 60, 2) for _, _, item in own],
            "hovertext": [
                f"{escape_label(job.label)}<br>{PARTS[part]}: {duration_text(item.seconds)}" for _, job, item in own
            ],
            "hoverinfo": "text",
            "marker": {"color": COLOURS[part], "opacity": [1 if job.critical else 0.6 for _, job, _ in own]},
        }

    one_caller = len({job.lane.rpartition(" / ")[0] for job in jobs}) == 1
    traces = [bars for bars in map(trace, PARTS) if any(bars["x"])]
    rows = {
        "tickvals": list(range(len(jobs))),
        **tick_texts([_row_name(job, one_caller) for job in jobs], MAX_LABEL_LENGTH),
        "range": [len(jobs) - 0.5, -0.5],
    }
    legend = LEGEND | {"traceorder": "normal"}
    layout: dict[str, Any] = {"barmode": "overlay", "bargap": 0.3, "showlegend": True, "legend": legend}
    found = make_figure(
        traces, "", height=110 + 22 * len(jobs), yaxis=rows | {"showgrid": False, "zeroline": False}, **layout
    )
    return _over(found, "Minutes since the run began") if traces else None


def _row_name(job: TimedJob, one_caller: bool) -> str:
    name = job.label.rpartition(" / ")[2] if one_caller else job.label
    return f"▸ {name}" if job.critical else name


def wall_time_figure(advice: ShardAdvice) -> Figure:
    seen = {
        "name": "runs seen",
        "mode": "markers",
        "x": [check.shards for check in advice.checks],
        "y": [round(check.wall_seconds / 60, 1) for check in advice.checks],
        "marker": {"symbol": "circle-open", "size": 7},
    }
    predicted = _line("predicted", advice, [plan.wall_seconds / 60 for plan in advice.plans])
    return _by_shards([predicted, seen], "Wall time in minutes", advice)


def cost_figure(advice: ShardAdvice) -> Figure:
    hours = [plan.gpu_hours or plan.runner_hours for plan in advice.plans]
    wasted = [total * plan.setup_share for total, plan in zip(hours, advice.plans, strict=True)]
    title = "GPU-hours a run" if advice.gpus_per_job else "Runner-hours a run"
    return _by_shards([_line("in all", advice, hours), _line("of which set-up", advice, wasted)], title, advice)


def backtest_figure(checks: Sequence[CheckedRun]) -> Figure | None:
    traces = [
        {
            "name": name,
            "mode": mode,
            "x": [time_text(check.created_at) for check in checks],
            "y": [round(getattr(check, field) / 60, 1) for check in checks],
        }
        for name, field, mode in (
            ("predicted", "predicted_seconds", "lines+markers"),
            ("took", "wall_seconds", "markers"),
        )
    ]
    found = make_figure(traces, "Wall time in minutes", height=300, showlegend=True, legend=LEGEND)
    found["layout"]["xaxis"]["nticks"] = 5
    return found if checks else None


def _line(name: str, advice: ShardAdvice, values: Sequence[float]) -> dict[str, Any]:
    counts = [plan.shards for plan in advice.plans]
    return {
        "name": name,
        "mode": "lines+markers",
        "marker": {"size": 5},
        "x": counts,
        "y": [round(v, 2) for v in values],
    }


def _by_shards(traces: Sequence[dict[str, Any]], title: str, advice: ShardAdvice) -> Figure:
    now = advice.current.shards
    best = advice.best.shards
    marks = {now: "now and best"} if now == best else {now: "now", best: "best"}
    note = {"yref": "paper", "y": 1, "yanchor": "top", "showarrow": False}
    layout: dict[str, Any] = {
        "shapes": [vertical_line(count) for count in marks],
        "annotations": [
            note | {"x": count, "text": text, "xanchor": "left" if count == max(marks) else "right"}
            for count, text in marks.items()
        ],
        "legend": LEGEND,
    }
    return _over(make_figure(traces, title, height=270, showlegend=True, **layout), "Shards")


def _over(found: Figure, x_title: str) -> Figure:
    found["layout"]["xaxis"] = {"type": "linear", "title": {"text": x_title}, "rangemode": "tozero"}
    return found
