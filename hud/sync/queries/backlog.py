"""Measures the work that is left, and estimates how long it takes within GitHub's rate limit."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from hud.ci.models import Job, Run
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.queries import sql
from hud.github.models import Budget
from hud.github.queries import reserved_requests

SECONDS_PER_REQUEST = 0.5
GUESSED_JOBS_PER_RUN = 8
SAMPLED_RUNS = 500
DOWNLOADS_PER_JOB = 2
"""A log and a report."""
COUNT_WORK = """
    SELECT kind, set_aside, COUNT(*) FROM hud_work
    WHERE repository_id = %s AND (due_at <= %s OR tries > 0 OR set_aside) GROUP BY kind, set_aside
"""


@dataclass(frozen=True)
class Backlog:
    """Counts of a repository's work items: done, waiting by kind, and dead-lettered (`set_aside`)."""

    done: int
    by_kind: dict[WorkKind, int]
    set_aside: int

    @property
    def waiting(self) -> int:
        """The number of waiting work items, of all kinds."""
        return sum(self.by_kind.values())

    @property
    def total(self) -> int:
        """The number of work items that are done or waiting."""
        return self.done + self.waiting


def measure_backlog(repository: Repository) -> Backlog:
    """Count the repository's work items.

    Leaves out those that are only scheduled to recheck an unfinished run.
    """
    rows = sql.select(COUNT_WORK, repository.pk, timezone.now())
    counts = {kind: count for kind, set_aside, count in rows if not set_aside}
    [(done,)] = sql.select("SELECT work_done FROM hud_repository WHERE id = %s", repository.pk)
    by_kind = {kind: counts[kind] for kind in WorkKind if kind in counts}
    return Backlog(done=done, by_kind=by_kind, set_aside=sum(count for _, set_aside, count in rows if set_aside))


def requests_needed(repository: Repository) -> int:
    """Estimate how many GitHub requests the backlog needs.

    Each run that is not listed yet is taken to be like those that are.
    """
    work = Work.objects.filter(repository=repository, set_aside=False, due_at__lte=timezone.now(), needs_github=True)
    job_lists = work.filter(kind=WorkKind.JOBS).count()
    artifact_lists = work.filter(kind=WorkKind.ARTIFACTS).count()
    downloads_use_github = (job_lists or artifact_lists) and not repository.s3_logs_url
    downloads = DOWNLOADS_PER_JOB * _jobs_per_run(repository) if downloads_use_github else 0
    return round(work.count() + job_lists * (1 + downloads) + artifact_lists * downloads / DOWNLOADS_PER_JOB)


def _jobs_per_run(repository: Repository) -> float:
    """Return the mean number of jobs per run whose logs are downloaded, in the newest runs."""
    listed = Run.objects.filter(repository=repository).exclude(listed_version="").order_by("-created_at")
    run_ids = list(listed.values_list("id", flat=True)[:SAMPLED_RUNS])
    downloaded = Job.objects.passed_or_failed().filter(run_id__in=run_ids)
    if repository.focus:
        downloaded = downloaded.filter(Q(failed=True) | Q(gpu__in=repository.focus))
    return downloaded.count() / len(run_ids) if run_ids else GUESSED_JOBS_PER_RUN


def time_needed(requests: int, budget: Budget, seconds_per_request: float = SECONDS_PER_REQUEST) -> timedelta:
    """Estimate how long this many requests take, including waits for the hourly rate limit to reset."""
    without_waiting = timedelta(seconds=requests * seconds_per_request)
    if not budget.limit or not budget.reset_at:
        return without_waiting
    over_budget = requests - ((budget.remaining or 0) - reserved_requests(budget))
    if over_budget <= 0:
        return without_waiting
    hours, last_hour_requests = divmod(over_budget, budget.limit - reserved_requests(budget))
    after_reset = timedelta(hours=hours, seconds=last_hour_requests * seconds_per_request)
    return max(without_waiting, budget.reset_at - timezone.now() + after_reset)
