"""Charts of jobs and test runs over time."""

from collections.abc import Callable, Sequence

from hud.ci.models import Job
from hud.core.analysis.grouping import group_by
from hud.triage.queries.test_runs import TestRun
from hud.ui.charts import LEGEND, Figure, category_axis, escape_label, make_figure, time_text
from ingest.records.results import Outcome

SYMBOLS = {Outcome.PASSED: "circle", Outcome.FLAKY: "diamond", Outcome.FAILED: "x"}
MAX_LANE_NAME_LENGTH = 60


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


def failed_jobs_figure(jobs: Sequence[Job], link: Callable[[int], str]) -> Figure:
    """Plot each job as a point on its lane's row. `link` returns a job's URL from its id."""
    by_origin = group_by(jobs, lambda job: "pull requests" if job.pull else "branches")
    traces = [
        {
            "name": name,
            "mode": "markers",
            "x": [time_text(job.started_at or job.created_at) for job in origin_jobs],
            "y": [escape_label(job.lane.name) for job in origin_jobs],
            "text": [
                escape_label(f"#{job.pull}" if job.pull else job.sha[:7]) + " " + escape_label(job.host or "")
                for job in origin_jobs
            ],
            "hoverinfo": "x+text",
            "customdata": [link(job.id) for job in origin_jobs],
            "marker": {"size": 9, "color": "--bad", "symbol": "circle-open" if name == "pull requests" else "x"},
        }
        for name, origin_jobs in sorted(by_origin.items())
    ]
    lanes = sorted({job.lane.name for job in jobs})
    y_axis = category_axis(lanes, MAX_LANE_NAME_LENGTH)
    return make_figure(traces, "", height=116 + 22 * len(lanes), yaxis=y_axis, showlegend=True, legend=LEGEND)
