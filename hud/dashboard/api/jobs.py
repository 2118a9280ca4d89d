"""The `jobs` routes."""

from datetime import datetime
from typing import Annotated

from django.db.models import Q
from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError

from hud.ci.api import TestCounts
from hud.ci.models import Job
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.core.queries.paging import page_of_rows
from hud.dashboard.api.job_failures import FailureFields, JobFailures
from hud.fleet.queries.history import on_host
from hud.triage.queries.jobs import listed_jobs, verdict_of
from hud.ui.api.base import Page, Paging, get_repository_or_404
from hud.ui.api.filters import WindowFilter

router = Router(tags=["jobs"])

MaxFailures = Annotated[
    int | None, Field(ge=0, lt=2**31, description="List at most this many of each job's failures. Default: all.")
]


class GpuUtilization(Schema):
    """One GPU's average and peak utilization during a job."""

    util_avg: float | None
    util_max: float | None


class Utilization(Schema):
    """A summary of a job's usage log."""

    state: str
    samples: int
    cpu_avg: float | None
    gpus: list[GpuUtilization]


class FailureItem(Schema):
    """One failure of a job, with its verdict."""

    test: str | None
    text: str
    error: str
    kind: str
    line: int | None
    signature: str
    reproduce: str
    verdict: Verdict | None
    reason: str
    usage_evidence: str | None


class JobItem(Schema):
    """One attempt of a job, with its verdict and its failures."""

    id: int
    run_id: int
    attempt: int
    workflow: str
    name: str
    lane: str
    sha: str
    branch: str
    pr: int | None
    status: str
    conclusion: str | None
    config: str | None
    shard: int | None
    num_shards: int | None
    pool: str | None
    host: str | None
    node: str | None
    gpu: str | None
    image: str | None
    rocm: str | None
    driver: str | None
    created_at: datetime
    started_at: datetime | None
    completed_at: datetime | None
    queue_seconds: int | None
    duration_seconds: int | None
    tests: TestCounts | None
    utilization: Utilization | None
    verdict: Verdict | None
    reason: str
    failure_count: int
    failures: list[FailureItem]


class JobFilter(Paging):
    """The query parameters that narrow the list of jobs."""

    sha: str | None = None
    branch: str | None = None
    pr: int | None = Field(None, ge=0, lt=2**31)
    gpu: str | None = None
    host: str | None = Field(
        None, description="A host's name or, for a machine behind pods, the UUID of one of its GPUs."
    )
    conclusion: str | None = None
    config: str | None = None
    pool: str | None = None
    since: datetime | None = Field(None, description="Default: any age. UTC unless it names a zone.")
    until: datetime | None = Field(None, description="The last time to include.")
    before: datetime | None = Field(None, description="The first time to leave out, in place of `until`.")
    max_failures: MaxFailures = None

    def condition(self, repository: Repository) -> Q:
        """Match the jobs that were asked for."""
        fields = self.dict(include={"sha", "branch", "gpu", "pool", "conclusion"})
        fields |= {"pull": self.pr, "lane__config": self.config}
        condition = Q(**{name: value for name, value in fields.items() if value is not None})
        if not (self.host is not None or self.since or self.until or self.before):
            return condition
        period = WindowFilter(**self.dict(include={"since", "until", "before"})).selection(repository)
        if self.since:
            condition &= Q(created_at__gte=period.since)
        if self.until or self.before:
            condition &= Q(created_at__lt=period.until)
        return condition if self.host is None else condition & on_host(period, self.host)


COPIED_FIELDS = [name for name in JobItem.model_fields if hasattr(Job, name) and name not in ("lane", "failures")]


def job_item(job: Job, failures: list[FailureFields] | None = None) -> dict[str, object]:
    """Return the fields of a `JobItem`, by default with all its failures. The job comes from `listed_jobs`."""
    if failures is None:
        failures = JobFailures([job]).items([job])[job.id]
    report = getattr(job, "report", None)
    usage = getattr(job, "usage", None)
    verdict, reason = verdict_of(job)
    return {
        **{name: getattr(job, name) for name in COPIED_FIELDS},
        "workflow": job.run.workflow,
        "lane": job.lane.name,
        "pr": job.pull,
        "config": job.lane.config,
        "tests": report and report.counts,
        "utilization": usage and usage.summary,
        "verdict": verdict,
        "reason": reason,
        "failure_count": len(failures),
        "failures": failures,
    }


def job_item_to_fill(job: Job, failures: JobFailures) -> dict[str, object]:
    """Return the fields of a `JobItem`, whose failures `JobFailures.response` fills in."""
    return job_item(job, failures=[]) | {"failure_count": failures.counts[job.id]}


@router.get("/{owner}/{repo}/jobs", response=Page[JobItem], operation_id="hud_api_jobs_list_jobs")
def list_jobs(request: HttpRequest, owner: str, repo: str, query: Query[JobFilter]) -> object:
    """Every attempt of every job, newest first."""
    repository = get_repository_or_404(request, owner, repo)
    jobs = listed_jobs(repository).prefetch_related(None).filter(query.condition(repository))
    shown = page_of_rows(jobs.order_by("-created_at", "-id"), query.offset, query.offset + query.limit)
    failures = JobFailures(shown, query.max_failures)
    page = Page[JobItem].model_validate(
        {"items": [job_item_to_fill(job, failures) for job in shown], "count": jobs.count()}
    )
    return failures.response(page)


@router.get("/{owner}/{repo}/jobs/{job_id}", response=JobItem, operation_id="hud_api_jobs_get_job")
def get_job(request: HttpRequest, owner: str, repo: str, job_id: int, max_failures: MaxFailures = None) -> object:
    """Return one job, with its verdict and its failures."""
    job = listed_jobs(get_repository_or_404(request, owner, repo)).prefetch_related(None).filter(pk=job_id).first()
    if not job:
        raise HttpError(404, f"Job {job_id} is not stored.")
    failures = JobFailures([job], max_failures)
    return failures.response(JobItem.model_validate(job_item_to_fill(job, failures)))
