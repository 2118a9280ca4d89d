"""What is known of a host that is to be drained or is out of service: its capacity, its tests and its failed jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from hud.bisection.models import Dispatch
from hud.bot.models import BotAction
from hud.ci.models import Failure, Job, PullRequest, conditions
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.maintenance.analysis import BRANCH, burn_in_script
from hud.maintenance.models import DrainSettings
from hud.owners.queries import file_paths
from hud.triage.analysis.incidents import ProblemKey
from hud.triage.analysis.stats import clean_runs_needed
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.models import Drain, Incident, IncidentJob
from hud.triage.queries.drains import open_drains, ran_on
from hud.triage.queries.hosts import host_summaries
from ingest.records.results import split_test_id

STEPS = (BotAction.Kind.DRAIN_HOST, BotAction.Kind.BURN_IN_HOST, BotAction.Kind.RETURN_HOST)
CAPACITY_PERIOD = timedelta(days=7)
RUNNER_PERIOD = timedelta(days=30)
MAX_RUNNERS = 16
MAX_TESTS = 50
MAX_RERUN_AGE = timedelta(days=30)
"""GitHub re-runs nothing older."""
MAX_RERUNS = 50


@dataclass(frozen=True)
class RerunOffer:
    """A job that a host failed, and that has not been run again."""

    job: Job
    is_latest: bool
    """It is still the newest result of its pull request, or of its shard on trunk."""


def drain_settings(repository: Repository) -> DrainSettings:
    """Return the repository's settings for draining, or the unsaved defaults. In the demo the buttons work at once."""
    is_demo = repository.simulated and not repository.local
    defaults = DrainSettings(repository=repository, removes_labels=is_demo, dispatches_burn_in=is_demo)
    return DrainSettings.objects.filter(repository=repository).first() or defaults


def find_drain(repository: Repository, name: str) -> Drain | None:
    """Return the open drain of the host with this name, GPU UUID or node."""
    drains = list(open_drains(repository))
    matches = [drain for drain in drains if name in (drain.host, *drain.gpu_uuids)]
    return next(iter(matches or [drain for drain in drains if name == drain.node]), None)


def plan_drain(repository: Repository, name: str) -> Drain | None:
    """Return the unsaved drain of the host with this name, GPU UUID or node, or None if no job ran there."""
    stored = Job.objects.filter(repository=repository)
    hosts = host_summaries(Selection.latest(repository))
    matches = [host for host in hosts if name in (host.name, *host.gpu_uuids)]
    summary = next(iter(matches or [host for host in hosts if name == host.node]), None)
    host = summary.name if summary else name
    uuids = list(summary.gpu_uuids) if summary and host in summary.gpu_uuids else []
    on_machine = ran_on(host, uuids) & conditions.not_from_fork() if uuids else Q(host=host)
    newest = stored.filter(on_machine).order_by("-created_at").only("created_at", "pool").first()
    if not newest:
        return None
    week = Q(created_at__range=(newest.created_at - CAPACITY_PERIOD, newest.created_at))
    pool = summary.pool if summary else newest.pool
    drain = Drain(repository=repository, host=host, node=summary.node if summary else None, gpu_uuids=uuids, pool=pool)
    if uuids and drain.node:
        # A cordon takes all of a node's GPUs.
        on_machine = (ran_on(host, uuids) | Q(node=drain.node)) & conditions.not_from_fork()
    drain.gpu_count = _gpu_count(stored.filter(on_machine, week))
    seconds = stored.filter(week, pool=pool).aggregate(
        own=Sum("duration_seconds", filter=on_machine, default=0), total=Sum("duration_seconds")
    )
    drain.pool_share = seconds["own"] / seconds["total"] if pool and seconds["total"] else None
    settings = drain_settings(repository)
    if settings.removes_labels and not uuids and runner_names(drain):
        drain.method = Drain.Method.LABELS
    else:
        drain.method = Drain.Method.WEBHOOK if settings.encrypted_webhook_url else Drain.Method.MANUAL
    return drain


def _gpu_count(jobs: QuerySet[Job]) -> int | None:
    """Count a machine's GPUs: those that its logs name, or else those that its runners' labels promise."""
    on_gpus = jobs.filter(conditions.not_from_fork()).exclude(gpu=None)
    uuids = {uuid for seen in on_gpus.values_list("gpu_uuids", flat=True) for uuid in seen}
    by_runner = on_gpus.exclude(host=None).values_list("runner_name").annotate(most=Max("gpu_count", default=1))
    return max(len(uuids), sum(most for _, most in by_runner)) or None


def runner_names(drain: Drain) -> list[str]:
    """Return the runners of GitHub Actions that worked on the host in its last month, the latest first."""
    jobs = Job.objects.filter(repository_id=drain.repository_id, host=drain.host, id__gt=0).exclude(runner_name=None)
    rows = list(jobs.values_list("runner_name").annotate(last=Max("created_at")).order_by("-last")[:MAX_RUNNERS])
    return [str(name) for name, last in rows if last >= rows[0][1] - RUNNER_PERIOD]


def host_actions(repository: Repository, host: str) -> QuerySet[BotAction]:
    """Return the logged requests to drain, burn in or return a host, the latest first."""
    return BotAction.objects.filter(repository=repository, kind__in=STEPS, host=host)


def host_incident(drain: Drain) -> Incident | None:
    """Return the host's latest incident that began before it was drained, unless that was over weeks earlier."""
    drained_at = drain.requested_at or timezone.now()
    incidents = Incident.objects.filter(
        Q(resolved_at=None) | Q(resolved_at__gte=drained_at - THRESHOLDS.quiet),
        repository_id=drain.repository_id,
        problem=str(ProblemKey.of_machine(drain.host, is_pool=False)),
        first_seen__lte=drained_at,
        withdrawn=False,
    )
    return incidents.order_by("-last_seen").first()


def failed_tests(drain: Drain) -> list[str]:
    """Return the tests whose failures are blamed on the host, the most frequent first.

    Where its incident blames none, as when it only fails too often, they are the unexplained failures of its jobs.
    """
    incident = host_incident(drain)
    if not incident:
        return []
    failures = Failure.objects.filter(job__memberships__incident=incident, test__isnull=False)
    blamed = failures.filter(judgement__incident=incident)
    unexplained = failures.filter(judgement__incident=None)
    # A fork can add a test that exists nowhere else, and so could never pass.
    tests = (blamed if incident.tests else unexplained).filter(conditions.not_from_fork("job__")).values_list("test")
    return [str(test) for test, _ in tests.annotate(count=Count("id")).order_by("-count", "test")[:MAX_TESTS]]


def suggested_passes(drain: Drain) -> int:
    """Return how many clean runs would have shown the host's fault, at the rate at which it failed its jobs."""
    incident = host_incident(drain)
    if not incident or not incident.job_count:
        return THRESHOLDS.recovery_jobs
    jobs = Job.objects.filter(
        ran_on(drain.host, drain.gpu_uuids),
        repository_id=drain.repository_id,
        created_at__range=(incident.first_seen, incident.last_seen),
    )
    needed = clean_runs_needed(incident.job_count, jobs.passed_or_failed().count(), THRESHOLDS.recovery_jobs)
    return min(needed, THRESHOLDS.clean_runs)


def burn_in_commands(drain: Drain) -> str:
    """Return the shell commands that run the host's burn-in."""
    paths = file_paths(drain.repository, (split_test_id(test)[0] for test in drain.tests))
    return burn_in_script(drain.repository.full_name, drain.host, drain.tests, paths, drain.passes_needed)


def burn_in_dispatches(drain: Drain) -> QuerySet[Dispatch]:
    """Return the runs that were dispatched for a burn-in, the oldest first."""
    dispatches = Dispatch.objects.filter(repository_id=drain.repository_id, branch__startswith=f"{BRANCH}/{drain.pk}/")
    return dispatches.filter(action__at__gte=drain.burn_in_at).select_related("run", "action").order_by("id")


def rerun_offers(drain: Drain) -> Sequence[RerunOffer]:
    """Return the jobs of the host's incident that a re-run could mend: on trunk, or on an open pull request's head."""
    incident = host_incident(drain)
    if not incident or drain.repository.local:
        return []
    stored = Job.objects.filter(repository_id=drain.repository_id)
    heads = PullRequest.objects.filter(repository_id=drain.repository_id, state="open").values("head_sha")
    same_shard = stored.filter(lane=OuterRef("lane"), name=OuterRef("name"), created_at__gt=OuterRef("created_at"))
    asked = BotAction.objects.filter(job=OuterRef("pk"), state__in=(BotAction.State.WAITING, BotAction.State.DONE))
    jobs = stored.filter(
        conditions.on_trunk() | Q(sha__in=heads),
        ~Exists(same_shard.filter(sha=OuterRef("sha"))),
        ~Exists(asked.filter(kind=BotAction.Kind.RERUN)),
        id__in=IncidentJob.objects.filter(incident=incident).values("job_id"),
        id__gt=0,
        failed=True,
        run__created_at__gt=timezone.now() - MAX_RERUN_AGE,
    )
    later = Exists(same_shard.on_trunk().filter(branch=OuterRef("branch")).passed_or_failed())
    listed = list(jobs.select_related("lane", "judgement").order_by("-created_at")[:MAX_RERUNS])
    outdated = set(stored.filter(later, id__in=[job.id for job in listed]).values_list("id", flat=True))
    return [RerunOffer(job, job.id not in outdated) for job in sorted(listed, key=lambda job: job.id in outdated)]
