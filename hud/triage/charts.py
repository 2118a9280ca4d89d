"""Charts of jobs and test runs over time."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from hud.ci.models import Job
from hud.core.analysis.grouping import group_by
from hud.triage.queries.incident_runs import SparedRun
from hud.triage.queries.test_runs import TestRun
from hud.ui.charts import (
    GREY,
    LEGEND,
    MAX_MOBILE_LABEL_LENGTH,
    Figure,
    category_axis,
    escape_label,
    make_figure,
    time_text,
    truncate_middle,
    vertical_line,
)
from ingest.records.results import Outcome

SYMBOLS = {Outcome.PASSED: "circle", Outcome.FLAKY: "diamond", Outcome.FAILED: "x"}
MAX_LANE_NAME_LENGTH = 60
MAX_LINES = 6
LANDMARK_ROWS = {"suspect": "Commits", "fix": "Commits", "environment change": "Environment"}
TIMELINE_MARKERS = {
    "test passed": {"size": 7, "color": "--good", "symbol": "circle"},
    "job passed": {"size": 7, "color": "--good", "symbol": "square"},
    "test skipped": {"size": 6, "color": GREY, "symbol": "circle-open"},
    "other failure": {"size": 6, "color": GREY, "symbol": "square-open"},
    "passed on a retry": {"size": 8, "color": "--warn", "symbol": "diamond-open"},
    "failed": {"size": 9, "color": "--bad", "symbol": "x"},
    "failed on a PR": {"size": 9, "color": "--bad", "symbol": "circle-open"},
    "suspect": {"size": 10, "color": "--trunk", "symbol": "diamond"},
    "fix": {"size": 11, "color": "--good", "symbol": "star"},
    "environment change": {"size": 11, "color": "--warn", "symbol": "triangle-up"},
}


def durations_figure(runs: Sequence[TestRun], link: Callable[[int], str]) -> Figure | None:
    """Plot the duration of each run of a test, by GPU family. `link` returns a job's URL from its id."""
    timed = [run for run in runs if run.outcome in SYMBOLS and run.seconds is not None]
    traces = [
        {
            "name": escape_label(gpu.upper() or "no GPU"),
            "mode": "markers",
            "x": [time_text(run.job.created_at) for run in gpu_runs],
            "y": [round(run.seconds or 0, 3) for run in gpu_runs],
            "text": [escape_label(run.job.host or run.job.pool or "") for run in gpu_runs],
            "customdata": [link(run.job.id) for run in gpu_runs],
            "marker": {"size": 6, "symbol": [SYMBOLS[run.outcome] for run in gpu_runs]},
        }
        for gpu, gpu_runs in sorted(group_by(timed, lambda run: run.job.gpu or "").items())
    ]
    return make_figure(traces, "Seconds", showlegend=len(traces) > 1, legend=LEGEND) if traces else None


class Landmark(NamedTuple):
    """A suspect commit, a fix or a change of environment on an incident's timeline."""

    kind: str
    at: datetime
    text: str
    url: str


def timeline_figure(
    jobs: Sequence[Job],
    failed_ids: Collection[int],
    spared: Sequence[SparedRun],
    landmarks: Sequence[Landmark],
    link: Callable[[int], str],
) -> Figure:
    """Plot an incident's jobs and the runs that it spared by lane, below its landmarks.

    `failed_ids` are the jobs that it failed, and `link` returns a job's URL from its id. A job stands at its creation,
    which keeps it in order with the commits.
    """
    names = {job.lane_id: job.lane.name for job in jobs}
    points = [
        *((run.result, run.at, names[run.lane_id], run.sha[:7], link(run.job_id)) for run in spared),
        *((_kind_of(job, failed_ids), job.created_at, job.lane.name, _tested(job), link(job.id)) for job in jobs),
        *((mark.kind, mark.at, LANDMARK_ROWS[mark.kind], mark.text, mark.url) for mark in landmarks),
    ]
    traces = []
    for kind, members in group_by(points, lambda point: point[0]).items():
        _, times, rows, texts, urls = zip(*members, strict=True)
        traces.append(
            {
                "name": kind,
                "mode": "markers",
                "x": [time_text(at) for at in times],
                "y": [escape_label(row) for row in rows],
                "text": [escape_label(text) for text in texts],
                "hoverinfo": "x+text",
                "customdata": list(urls),
                "marker": TIMELINE_MARKERS[kind],
            }
        )
    row_names = [*sorted({LANDMARK_ROWS[mark.kind] for mark in landmarks}), *sorted(set(names.values()))]
    return make_figure(
        traces,
        "",
        height=100 + 28 * len(row_names),
        yaxis=category_axis(row_names, MAX_LANE_NAME_LENGTH) | {"narrow_ticktext": list(map(_two_lines, row_names))},
        shapes=[vertical_line(time_text(mark.at)) for mark in landmarks[:MAX_LINES]],
        showlegend=True,
        legend=LEGEND,
    )


def _two_lines(lane_name: str) -> str:
    """Return a lane's label for a phone: its workflow above its last part, since lanes differ in those."""
    workflow, *rest = lane_name.split(" / ")
    lines = (truncate_middle(line, MAX_MOBILE_LABEL_LENGTH) for line in (workflow, *rest[-1:]))
    return "<br>".join(f"{escape_label(line)} " for line in lines)


def _kind_of(job: Job, failed_ids: Collection[int]) -> str:
    if job.id not in failed_ids:
        return "passed on a retry"
    return "failed on a PR" if job.pull else "failed"


def _tested(job: Job) -> str:
    return f"{f'#{job.pull}' if job.pull else job.sha[:7]} {job.host or ''}"
