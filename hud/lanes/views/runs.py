"""The page of a workflow run: its results, and where its time went."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from hud.ci.models import Run
from hud.ci.queries.results import file_summaries
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.lanes.charts.shards import timeline_figure
from hud.lanes.queries.timeline import PARTS, RunTimeline, ShardRow, TimedJob, run_timeline, shard_row
from hud.triage.queries.commits import CommitResults, reports_with_ignored_failures
from hud.triage.queries.jobs import listed_jobs
from hud.ui.views.base import int_parameter, render_page, repository_page
from hud.ui.views.csv_files import rows_as_csv

MAX_ROWS = 40


@repository_page
def run_page(request: HttpRequest, repository: Repository, run_id: int) -> HttpResponse:
    """Show a workflow run's results, its timeline, and the test reports that name no job."""
    run = get_object_or_404(Run, repository=repository, pk=run_id)
    reports = run.reports.filter(job=None).order_by("-attempt")
    timeline = _requested_timeline(request, run)
    shown = _jobs_to_draw(timeline, int_parameter(request, "lane"))
    return render_page(
        request,
        repository,
        "lanes/run.html",
        run=run,
        notices=run.notices.filter(job=None),
        reports=[
            (report, file_summaries(report), report.errors.order_by("-outcome", "test")[:100]) for report in reports
        ],
        results=CommitResults(
            [run], list(listed_jobs(repository).filter(run=run)), reports_with_ignored_failures([run])
        ),
        timeline=timeline,
        attempts=range(1, min(run.attempt, MAX_ROWS) + 1),
        path_parts={PARTS[part]: seconds for part, seconds in timeline.path_parts.items() if seconds},
        shown=shown,
        chart=timeline_figure(timeline, shown),
    )


@repository_page
def shards_csv(request: HttpRequest, repository: Repository, run_id: int) -> HttpResponse:
    """Download where the time of each job in a run went."""
    timeline = _requested_timeline(request, get_object_or_404(Run, repository=repository, pk=run_id))
    return rows_as_csv(f"run-{run_id}-shards", ShardRow, map(shard_row, timeline.jobs))


def _requested_timeline(request: HttpRequest, run: Run) -> RunTimeline:
    """Return the timeline of the attempt in `?attempt=`.

    The default is the first, since a later one may repeat only a few jobs.
    """
    return run_timeline(run, min(int_parameter(request, "attempt") or 1, run.attempt), conventions())


def _jobs_to_draw(timeline: RunTimeline, lane_id: int | None) -> list[TimedJob]:
    """Pick the jobs for the chart: the critical path, and one lane's jobs or else those that ended last."""
    lane_jobs = [job for job in timeline.jobs if job.lane_id == lane_id]
    chosen = {job.id for job in lane_jobs or sorted(timeline.jobs, key=lambda job: job.end)[-MAX_ROWS:]}
    return [job for job in timeline.jobs if job.critical or job.id in chosen]
