"""The page of a job, the results of one of its test files, and lists of jobs."""

import math
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from hud.ci.models import Job, JobLog, Lane, Pack, conditions
from hud.ci.queries.results import file_summaries, read_pack
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository, Work
from hud.dashboard.views.step_ending import step_ending
from hud.fleet.queries.history import on_host
from hud.triage.queries.incidents import incidents_of_jobs
from hud.triage.queries.jobs import WORST_FIRST, listed_jobs, with_table_fields
from hud.ui.views.base import FILTERS, int_parameter, render_page, repository_page, selection_from_request
from hud.ui.views.tables import JOB_COLUMNS, build_table
from hud.usage.views.job import usage_section
from ingest.parsers.logs.totals import UNLISTED_SIGNATURE
from ingest.records.ci import COMPLETED, Step
from ingest.records.results import Outcome, count_outcomes, join_test_id

RESULTS = {
    "passed": conditions.passed() & Q(failed=False),
    "failed": Q(failed=True),
    "passed_or_failed": conditions.passed_or_failed(),
}
MAX_FAILURES = 50
STEP_MARKS = {"success": "passed", "failure": "failed", "cancelled": "cancelled", "skipped": "skipped"}


@dataclass(frozen=True)
class StepBar:
    """A step on the timeline, placed in percent of the job."""

    step: Step
    mark: str
    left: float
    width: float
    """Negative for a step that did not run, which has no bar."""


@dataclass(frozen=True)
class ResultRow:
    """One test's result, in the table of a test file."""

    test: str
    name: str
    outcome: Outcome
    seconds: float | None
    reason: str = ""


@repository_page
def job_page(request: HttpRequest, repository: Repository, job_id: int) -> HttpResponse:
    """Show a job: its facts, its failures with their verdicts, its steps, its GPU usage and its test files."""
    jobs = Job.objects.select_related("run", "lane", "report", "judgement", "usage__evidence")
    job = jobs.filter(repository=repository, pk=job_id).first()
    if not job:
        raise Http404("This job has not been synced. It may be out of scope, or too old.")
    failures = job.failures.select_related("judgement__incident")
    worst_first = failures.filter(recovered=False).order_by(WORST_FIRST, "position")
    fatal = build_table(request, worst_first, {}, prefix="failure_", size=MAX_FAILURES)
    log = JobLog.objects.filter(job=job).defer("chunks").first()
    report = getattr(job, "report", None)
    file_columns = {"file": "path", "took": "seconds"}
    return render_page(
        request,
        repository,
        "dashboard/job.html",
        job=job,
        log=log,
        ending=step_ending(log, list(fatal.rows)) if job.failed else None,
        failures=fatal,
        shortfall=worst_first.filter(signature=UNLISTED_SIGNATURE).first() if job.failed else None,
        retried=build_table(request, failures.filter(recovered=True), {}, prefix="retried_"),
        attempts=listed_jobs(repository).filter(run=job.run, name=job.name).order_by("attempt"),
        timeline=_timeline(job),
        report=report,
        files=build_table(request, file_summaries(report) if report else [], file_columns, prefix="file_", size=15),
        run_has_report=job.run.reports.filter(job=None).exists(),
        usage=usage_section(job, fatal.rows),
        notices=job.notices.all(),
        incidents=incidents_of_jobs([job.id]).get(job.id, []),
        verdicts=list(Verdict),
        activity=job.activity.all(),
        work=Work.objects.filter(job=job),
    )


def _timeline(job: Job) -> list[StepBar]:
    """Place each step on a timeline from the start of the first step to the end of the last."""
    steps = job.steps
    now = job.completed_at or timezone.now()
    timed = [step for step in steps if step.started_at and step.conclusion != "skipped"]
    start = min((step.started_at or now for step in timed), default=now)
    end = max((step.completed_at or now for step in timed), default=now)
    seconds_per_percent = (end - start).total_seconds() / 100 or 1

    def bar(step: Step) -> StepBar:
        mark = _step_mark(job, step)
        if not step.started_at or step.conclusion == "skipped":
            return StepBar(step, mark, left=0, width=-1)
        offset = (step.started_at - start).total_seconds()
        seconds = max(((step.completed_at or now) - step.started_at).total_seconds(), 0)
        return StepBar(step, mark, left=offset / seconds_per_percent, width=seconds / seconds_per_percent)

    return [bar(step) for step in steps]


def _step_mark(job: Job, step: Step) -> str:
    if step.status == COMPLETED:
        return STEP_MARKS.get(step.conclusion or "", "unclear")
    if job.finished:
        return "unclear"
    return "running" if step.status == "in_progress" else "queued"


@repository_page
def results_page(request: HttpRequest, repository: Repository, report_id: int, file_id: int) -> HttpResponse:
    """List the result of each test in one file of a report."""
    packs = Pack.objects.select_related("file", "test_list", "report__job", "report__run")
    pack = get_object_or_404(packs, file__repository=repository, report_id=report_id, file_id=file_id)
    stored = read_pack(pack)
    results = [
        ResultRow(
            join_test_id(stored.file, name),
            name,
            Outcome(outcome),
            None if math.isnan(seconds) else seconds,
            stored.skip_reasons.get(name, ""),
        )
        for name, outcome, seconds in zip(stored.names, stored.outcomes, stored.seconds, strict=True)
    ]
    rows = build_table(
        request, results, {"test": "test", "outcome": "outcome", "took": "seconds"}, "-outcome", size=200
    )
    return render_page(
        request, repository, "dashboard/results.html", pack=pack, counts=count_outcomes(stored.outcomes), results=rows
    )


@repository_page
def jobs_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the jobs that pass the filters, and any of `lane`, `pool`, `host`, `failed`, `result` and `verdict`."""
    lane_id = int_parameter(request, "lane")
    lane = get_object_or_404(Lane, repository=repository, pk=lane_id) if lane_id else None
    pool = request.GET.get("pool", "")
    host = request.GET.get("host", "")
    bar, selection = selection_from_request(request, repository, *FILTERS, pool=pool, lanes=[lane.pk] if lane else [])
    selected = listed_jobs(repository).filter(selection.condition(), on_host(selection, host) if host else Q())
    # As in every count that leads here. Asking for their ids keeps the other queries to an index.
    skipped = list(selected.filter(conditions.ends_before_start()).values_list("id", flat=True))
    jobs = selected.exclude(id__in=skipped)
    counts = _count_results(selected)
    if skipped:
        counts = {name: counts[name] - count for name, count in _count_results(selected.filter(id__in=skipped)).items()}
    result = "failed" if request.GET.get("failed") else request.GET.get("result", "")
    verdict = request.GET.get("verdict", "")
    if result == "skipped":
        shown = selected.filter(id__in=skipped)
    else:
        shown = jobs.filter(RESULTS.get(result, Q()), _has_verdict(verdict))
    count = None if verdict in list(Verdict) else counts.get(result or "total")
    return render_page(
        request,
        repository,
        "dashboard/jobs.html",
        bar=bar,
        subject=lane.name if lane else host or pool,
        jobs=build_table(request, with_table_fields(shown), JOB_COLUMNS, "-created", count=count),
        is_narrowed=result in (*RESULTS, "skipped") or verdict in list(Verdict),
        skipped=len(skipped),
        passes=counts["passed"],
        failures=counts["failed"],
        total=counts["total"],
    )


def _count_results(jobs: QuerySet[Job]) -> dict[str, int]:
    """Count the jobs, and those that passed and failed. Columns of the index are counted without reading any job."""
    counts = jobs.aggregate(
        total=Count("*"),
        failures=Count("failed", filter=RESULTS["failed"]),
        passes=Count("conclusion", filter=RESULTS["passed"]),
    )
    return {"total": counts["total"], "failed": counts["failures"], "passed": counts["passes"]}


def _has_verdict(verdict: str) -> Q:
    """Match the failed jobs with a verdict, if it is one. A job that is not judged yet is `unknown`."""
    if verdict not in list(Verdict):
        return Q()
    unjudged = Q(judgement=None) if verdict == Verdict.UNKNOWN else Q()
    return RESULTS["failed"] & (Q(judgement__verdict=verdict) | unjudged)
