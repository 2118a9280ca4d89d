"""Jobs as pages and the API show them."""

from collections.abc import Iterable

from django.db.models import Prefetch, QuerySet

from hud.ci.models import Failure, Job
from hud.ci.models.jobs import JobState
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository

NOT_JUDGED = "This failure has not been judged yet."


def listed_jobs(repository: Repository) -> QuerySet[Job]:
    """With everything that a row shows, in a fixed number of queries."""
    failures = Failure.objects.filter(recovered=False).select_related("judgement").defer("excerpt_text")
    return (
        Job.objects.filter(repository=repository)
        .select_related("run", "lane", "report", "usage__evidence", "judgement")
        .defer("step_rows", "run__ignored_job_ids", "usage__packed_usage")
        .prefetch_related(Prefetch("failures", failures))
    )


def verdict_of(subject: Job | Failure) -> tuple[Verdict | None, str]:
    """With its reason. Missing evidence excuses nothing, so a failure that is not judged yet is unknown."""
    job = subject if isinstance(subject, Job) else subject.job
    if not job.failed:
        return None, ""
    judgement = getattr(subject, "judgement", None)
    return (Verdict(judgement.verdict), judgement.reason) if judgement else (Verdict.UNKNOWN, NOT_JUDGED)


def newest_executions(jobs: Iterable[Job]) -> list[Job]:
    """Of one commit's jobs, the newest of each name. A job that a later run skipped does not hide an earlier result."""
    aged = [((job.lane_id, job.name), (job.state != JobState.SKIPPED, job.run_id, job.attempt), job) for job in jobs]
    newest: dict[tuple[int, str], tuple[bool, int, int]] = {}
    for name, age, _ in aged:
        newest[name] = max(newest.get(name, age), age)
    return [job for name, age, job in aged if age == newest[name]]
