"""Jobs as pages and the API show them."""

from collections.abc import Iterable

from django.db.models import Case, Prefetch, QuerySet, When

from hud.ci.models import Failure, Job, JobQuerySet
from hud.ci.models.jobs import JobState
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository

NOT_JUDGED = "This failure has not been judged yet."
WORST_FIRST = Case(*(When(judgement__verdict=verdict, then=rank) for rank, verdict in enumerate(Verdict)), default=1)
"""Orders failures by their verdicts. One that is not judged yet counts as unknown."""
TABLE_FIELDS = (
    *("name", "status", "conclusion", "failed", "branch", "pull", "sha", "host", "pool", "node"),
    *("queue_seconds", "duration_seconds", "created_at"),
)


def listed_jobs(repository: Repository) -> JobQuerySet:
    """Return a repository's jobs with everything that a row shows, loaded in a fixed number of queries.

    A job's failures come with the most serious first, so that a new one is not lost among inherited ones.
    """
    failures = Failure.objects.filter(recovered=False).select_related("judgement").defer("excerpt_text")
    return (
        Job.objects.filter(repository=repository)
        .select_related("run", "lane", "report", "usage__evidence", "judgement")
        .defer("step_rows", "run__ignored_job_ids", "usage__packed_usage")
        .prefetch_related(Prefetch("failures", failures.order_by(WORST_FIRST, "position")))
    )


def with_table_fields(jobs: QuerySet[Job], *, clues: bool = False) -> QuerySet[Job]:
    """Load only what `ui/job_table.html` shows of some jobs, which takes half as long as `listed_jobs`.

    With `clues`, it also loads those of their usage logs, which `ui/failed_jobs.html` shows.
    """
    verdict = ("judgement__verdict", "judgement__reason")
    failures = Failure.objects.filter(recovered=False).select_related("judgement")
    failures = failures.only("job", "recovered", "test", "text", "error", "digest", *verdict)
    fields = [*TABLE_FIELDS, "run__workflow", "judgement__overruled", *verdict]
    jobs = jobs.select_related(None).select_related("run", "judgement").only(*fields)
    if clues:
        jobs = jobs.select_related("usage__evidence").only(*fields, "usage__evidence__clues")
    return jobs.prefetch_related(None).prefetch_related(Prefetch("failures", failures))


def verdict_of(subject: Job | Failure) -> tuple[Verdict | None, str]:
    """Return a job's or failure's verdict and reason, or `(None, "")` if the job did not fail.

    Missing evidence excuses nothing, so a failure that is not judged yet is unknown.
    """
    job = subject if isinstance(subject, Job) else subject.job
    if not job.failed:
        return None, ""
    stored = getattr(subject, "judgement", None)
    return (Verdict(stored.verdict), stored.reason) if stored else (Verdict.UNKNOWN, NOT_JUDGED)


def newest_executions(jobs: Iterable[Job]) -> list[Job]:
    """Return the newest of each name among one commit's jobs.

    A job that a later run skipped does not hide an earlier result.
    """
    ranked = [((job.lane_id, job.name), (job.state != JobState.SKIPPED, job.run_id, job.attempt), job) for job in jobs]
    newest: dict[tuple[int, str], tuple[bool, int, int]] = {}
    for name, recency, _ in ranked:
        newest[name] = max(newest.get(name, recency), recency)
    return [job for name, recency, job in ranked if recency == newest[name]]
