"""Which hosts are out of service, and how far their burn-ins are."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db.models import Q, QuerySet

from hud.ci.models import Job
from hud.core.models import Repository
from hud.triage.analysis.burn_in import BurnInJob, BurnInProgress, judge_burn_in
from hud.triage.analysis.facts import DAY
from hud.triage.analysis.incidents import Resolution
from hud.triage.models import Drain
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from ingest.records.results import Outcome


def open_drains(repository: Repository) -> QuerySet[Drain]:
    """Return the drains of the hosts that have not been returned."""
    return Drain.objects.filter(repository=repository, returned_at=None)


def drains_at(repository: Repository, at: datetime) -> QuerySet[Drain]:
    """Return the drains of the hosts that were out of service at a time."""
    return Drain.objects.filter(Q(returned_at=None) | Q(returned_at__gt=at), repository=repository, drained_at__lte=at)


def ran_on(host: str, gpu_uuids: Iterable[str]) -> Q:
    """Match the jobs of a host or, behind pods, those that saw one of its GPUs."""
    return Q(("host", host), *(("gpu_uuids__icontains", f'"{uuid}"') for uuid in gpu_uuids), _connector=Q.OR)


def burn_in_progress(drain: Drain) -> BurnInProgress | None:
    """Judge the jobs that ran on the host from the start of its burn-in to its return. None if it had no burn-in."""
    if not drain.burn_in_at:
        return None
    # GitHub's times have no fractions of a second.
    since = drain.burn_in_at.replace(microsecond=0)
    # A job that was sent from the node with no log names no GPU.
    on_node = Q(Q(host=drain.node) | Q(node=drain.node), gpu_uuids=[]) if drain.node and drain.gpu_uuids else Q()
    jobs = Job.objects.filter(
        ran_on(drain.host, drain.gpu_uuids) | on_node,
        Q(started_at=None) | Q(started_at__gte=since),
        Q(completed_at__lte=drain.returned_at) if drain.returned_at else Q(),
        repository_id=drain.repository_id,
        created_at__gte=since - DAY,
        completed_at__gte=since,
    )
    rows = list(jobs.passed_or_failed().not_from_fork().values_list("id", "created_at", "completed_at", "failed"))
    passed = defaultdict(set)
    retried = set()
    if rows and drain.tests:
        times = [created_at for _, created_at, _, _ in rows]
        reader = ResultReader(drain.repository, min(times), max(times), Q(report__job__in=[row[0] for row in rows]))
        for test, result in reader.results(stored_tests(drain.repository, drain.tests)):
            if result.outcome == Outcome.PASSED:
                passed[result.job_id].add(test)
            elif result.outcome in (Outcome.FLAKY, Outcome.FAILED):
                retried.add(result.job_id)
    finished = (BurnInJob(key, at, failed or key in retried, passed[key]) for key, _, at, failed in rows if at)
    return judge_burn_in(drain.tests, drain.passes_needed, finished)


def resolution_after_burn_in(repository: Repository, host: str, last_seen: datetime, usual: Resolution) -> Resolution:
    """Return the resolution of a host's incident: that of the burn-in which followed it, or else the `usual` one.

    During a burn-in only its tests count. A host that is returned without passing is judged by its jobs again.
    """
    drains = Drain.objects.filter(
        Q(returned_at=None) | Q(returned_at__gt=last_seen), repository=repository, host=host, burn_in_at__isnull=False
    )
    for drain in drains.order_by("burn_in_at"):
        progress = burn_in_progress(drain)
        if not progress or (usual.at and drain.burn_in_at and usual.at < drain.burn_in_at.replace(microsecond=0)):
            break
        if progress.passed_at and progress.passed_at > last_seen:
            return Resolution(progress.passed_at, progress.text)
        if not drain.returned_at and not progress.passed_at:
            return Resolution(None, progress.text)
    return usual
