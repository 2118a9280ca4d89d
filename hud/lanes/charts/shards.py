"""Charts of a run's timeline and of the planner's predictions."""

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
    """Draw a bar for each job, split into its queue, set-up, work and other parts."""

    def trace(part: str) -> dict[str, Any]:
        intervals = [
            (row, job, interval) for row, job in enumerate(jobs) for interval in job.stretches if interval.part == part
        ]
        return {
            "type": "bar",
            "orientation": "h",
            "name": PARTS[part],
            "y": [row for row, _, _ in intervals],
            "base": [round((interval.start - timeline.start).total_seconds() / 60, 2) for _, _, interval in intervals],
            "x": [round(interval.seconds / 60, 2) for _, _, interval in intervals],
            "hovertext": [
                f"{escape_label(job.label)}<br>{PARTS[part]}: {duration_text(interval.seconds)}"
                for _, job, interval in intervals
            ],
            "hoverinfo": "text",
            "marker": {"color": COLOURS[part], "opacity": [1 if job.critical else 0.6 for _, job, _ in intervals]},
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
    figure = make_figure(
        traces, "", height=110 + 22 * len(jobs), yaxis=rows | {"showgrid": False, "zeroline": False}, **layout
    )
    return _with_x_title(figure, "Minutes since the run began") if traces else None


def _row_name(job: TimedJob, one_caller: bool) -> str:
    """Label a job's row, without the calling workflow's name if all the jobs share it."""
    name = job.label.rpartition(" / ")[2] if one_caller else job.label
    return f"▸ {name}" if job.critical else name


def wall_time_figure(advice: ShardAdvice) -> Figure:
    """Draw the predicted wall time for each shard count, with the runs that were measured."""
    seen = {
        "name": "actual",
        "mode": "markers",
        "x": [check.shards for check in advice.checks],
        "y": [round(check.wall_seconds / 60, 1) for check in advice.checks],
        "marker": {"symbol": "circle-open", "size": 7},
    }
    predicted = _line("predicted", advice, [plan.wall_seconds / 60 for plan in advice.plans])
    return _figure_by_shard_count([predicted, seen], "Wall time in minutes", advice)


def cost_figure(advice: ShardAdvice) -> Figure:
    """Draw the predicted cost for each shard count, and the part of it that is set-up."""
    hours = [plan.gpu_hours or plan.runner_hours for plan in advice.plans]
    wasted = [total * plan.setup_share for total, plan in zip(hours, advice.plans, strict=True)]
    title = "GPU-hours per run" if advice.gpus_per_job else "Runner-hours per run"
    return _figure_by_shard_count([_line("total", advice, hours), _line("set-up", advice, wasted)], title, advice)


def backtest_figure(checks: Sequence[CheckedRun]) -> Figure | None:
    """Draw each checked run's predicted and measured wall time."""
    traces = [
        {
            "name": name,
            "mode": mode,
            "x": [time_text(check.created_at) for check in checks],
            "y": [round(getattr(check, field) / 60, 1) for check in checks],
        }
        for name, field, mode in (
            ("predicted", "predicted_seconds", "lines+markers"),
            ("actual", "wall_seconds", "markers"),
        )
    ]
    figure = make_figure(traces, "Wall time in minutes", height=300, showlegend=True, legend=LEGEND)
    figure["layout"]["xaxis"]["nticks"] = 5
    return figure if checks else None


def _line(name: str, advice: ShardAdvice, values: Sequence[float]) -> dict[str, Any]:
    """Return a line through one value for each planned shard count."""
    counts = [plan.shards for plan in advice.plans]
    return {
        "name": name,
        "mode": "lines+markers",
        "marker": {"size": 5},
        "x": counts,
        "y": [round(value, 2) for value in values],
    }


def _figure_by_shard_count(traces: Sequence[dict[str, Any]], title: str, advice: ShardAdvice) -> Figure:
    """Draw the traces against the shard count, with the current and the best count marked."""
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
    return _with_x_title(make_figure(traces, title, height=270, showlegend=True, **layout), "Shards")


def _with_x_title(figure: Figure, x_title: str) -> Figure:
    figure["layout"]["xaxis"] = {"type": "linear", "title": {"text": x_title}, "rangemode": "tozero"}
    return figure
