"""How much work is left, and how long GitHub's budget will take to pay for it."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from hud.ci.models import Job, Run
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.github.models import Budget
from hud.github.queries import reserved_requests

SECONDS_PER_REQUEST = 0.5
GUESSED_JOBS_PER_RUN = 8
SAMPLED_RUNS = 500
DOWNLOADS_PER_JOB = 2
"""A log and a report."""


@dataclass(frozen=True)
class Backlog:
    done: int
    by_kind: dict[WorkKind, int]
    set_aside: int

    @property
    def waiting(self) -> int:
        return sum(self.by_kind.values())

    @property
    def total(self) -> int:
        return self.done + self.waiting


def measure_backlog(repository: Repository) -> Backlog:
    """Leaves out the work that only waits for a run to go on."""
    work = Work.objects.filter(repository=repository)
    waiting = work.filter(Q(due_at__lte=timezone.now()) | Q(tries__gt=0), set_aside=False)
    counts = dict(waiting.values_list("kind").annotate(Count("id")))
    done = Repository.objects.values_list("work_done", flat=True).get(pk=repository.pk)
    return Backlog(
        done, {kind: counts[kind] for kind in WorkKind if kind in counts}, work.filter(set_aside=True).count()
    )


def requests_needed(repository: Repository) -> int:
    """An estimate: each run that is not listed yet is taken to be like those that are."""
    work = Work.objects.filter(repository=repository, set_aside=False, due_at__lte=timezone.now(), needs_github=True)
    unlisted, unlisted_artifacts = (work.filter(kind=kind).count() for kind in (WorkKind.JOBS, WorkKind.ARTIFACTS))
    costly = (unlisted or unlisted_artifacts) and not repository.s3_logs_url
    downloads = DOWNLOADS_PER_JOB * _jobs_per_run(repository) if costly else 0
    return round(work.count() + unlisted * (1 + downloads) + unlisted_artifacts * downloads / DOWNLOADS_PER_JOB)


def _jobs_per_run(repository: Repository) -> float:
    """Those whose logs are read, in the newest runs."""
    listed = Run.objects.filter(repository=repository).exclude(listed_version="").order_by("-created_at")
    runs = list(listed.values_list("id", flat=True)[:SAMPLED_RUNS])
    read = Job.objects.filter(Q(failed=True) | Q(conclusion="success"), run_id__in=runs)
    if repository.focus:
        read = read.filter(Q(failed=True) | Q(gpu__in=repository.focus))
    return read.count() / len(runs) if runs else GUESSED_JOBS_PER_RUN


def time_needed(requests: int, budget: Budget, seconds_per_request: float = SECONDS_PER_REQUEST) -> timedelta:
    unhindered = timedelta(seconds=requests * seconds_per_request)
    if not budget.limit or not budget.reset_at:
        return unhindered
    beyond = requests - ((budget.remaining or 0) - reserved_requests(budget))
    if beyond <= 0:
        return unhindered
    hours, last = divmod(beyond, budget.limit - reserved_requests(budget))
    return max(
        unhindered, budget.reset_at - timezone.now() + timedelta(hours=hours, seconds=last * seconds_per_request)
    )
