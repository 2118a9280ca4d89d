"""Reads what each kind of incident needs beyond its failures, and has the analysis draft it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from hud.ci.models import Commit, Job
from hud.core.analysis.grouping import group_by, split_at_gaps
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.triage.analysis.bursts import burst_incidents
from hud.triage.analysis.facts import DAY, start_of_day
from hud.triage.analysis.incidents import (
    DailyRuns,
    IncidentDraft,
    IncidentKind,
    IncidentMember,
    ProblemKey,
    flaky_incident,
    machine_incident,
    outage_incidents,
)
from hud.triage.analysis.regressions import find_regressions, regression_incident
from hud.triage.analysis.suspects import JobEnvironment
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause
from hud.triage.queries.drains import open_drains, resolution_after_burn_in
from hud.triage.queries.nodes import latest_node
from hud.triage.queries.rollups import daily_counts
from hud.triage.services.branch_history import read_branch_history
from hud.triage.services.incident_failures import IncidentScope
from ingest.parsers.refs import BISECTION_BRANCH_PREFIX

MAX_FETCHED_SUSPECTS = 60
"""Each costs a request, and a wider range is likely to narrow before anyone reads it."""


def draft_incidents(
    repository: Repository, scope: IncidentScope, newest: datetime
) -> Iterator[tuple[ProblemKey, IncidentDraft]]:
    """Yield the incidents that the scope's failures form. `newest` is the time of the repository's newest job."""
    members = {ProblemKey.parse(key): group for key, group in scope.mentions.items()}
    groups = [
        (problem, chain)
        for problem in sorted(members)
        for chain in split_at_gaps(members[problem], lambda member: member.at, problem.gap)
    ]
    flakes = [chain for problem, chain in groups if problem.topic == IncidentKind.FLAKY]
    runs = recent_runs(repository, [(chain[0].test, chain[-1].at) for chain in flakes if chain[0].test])
    for problem, chain in groups:
        between = _MachineJobs(repository, _machines(problem, chain)).between
        drafts: Sequence[IncidentDraft | None]
        match problem.topic:
            case IncidentKind.REGRESSION:
                branch, _, _ = problem.subject.partition(" ")
                drafts = list(_regressions(repository, branch, chain, newest))
            case IncidentKind.FLAKY | Cause.ROAMING:
                drafts = [flaky_incident(chain, runs.get(problem.subject, {}), newest)]
            case IncidentKind.INFRA:
                drafts = outage_incidents(chain, between, newest)
            case _:
                reasons = [scope.reasons[member.job.id] for member in chain if member.job.id in scope.reasons]
                is_host = problem.topic == IncidentKind.HOST
                node = latest_node(member.job.id for member in chain) if is_host else None
                machine = machine_incident(problem, chain, reasons[-1] if reasons else "", between, newest, node)
                if is_host:
                    last_seen = max(member.job.began for member in chain)
                    ending = resolution_after_burn_in(repository, problem.subject, last_seen, machine.ending)
                    drain = open_drains(repository).filter(host=problem.subject).first()
                    machine = replace(machine, ending=ending, details={"drain_state": drain.state if drain else ""})
                drafts = [machine]
        yield from ((problem, draft) for draft in drafts if draft)


def recent_runs(repository: Repository, last_flakes: Collection[tuple[str, datetime]]) -> Mapping[str, DailyRuns]:
    """Return each test's daily runs in the weeks around its last flake."""
    if not last_flakes:
        return {}
    times = [at for _, at in last_flakes]
    first = min(times) - THRESHOLDS.look_back
    last = max(times) + THRESHOLDS.quiet
    counts = daily_counts(repository, {test for test, _ in last_flakes}, first.date(), last.date())
    return {
        test: {gpu: {day: runs for day, (runs, _) in days.items()} for gpu, days in families.items()}
        for test, families in counts.items()
    }


def _machines(problem: ProblemKey, members: Sequence[IncidentMember]) -> Q:
    """Return a filter for the jobs whose passes can show that a fault of the infrastructure is over.

    For a bad host, those are the jobs on that host. Behind pods it has no name, so they are the jobs that saw one of
    its GPUs. For any other fault, they are the jobs in the pools that it hit or, if those are not known, in its lanes.
    """
    if problem.topic == IncidentKind.HOST:
        if any(member.job.host for member in members):
            return Q(host=problem.subject)
        uuids = {uuid for member in members if not member.job.from_fork for uuid in member.job.gpu_uuids}
        return Q(*(("gpu_uuids__icontains", uuid) for uuid in uuids or {problem.subject}), _connector=Q.OR)
    pools = {member.job.pool for member in members if member.job.pool}
    return Q(pool__in=pools) if pools else Q(lane__in={member.job.lane for member in members})


class _Job(NamedTuple):
    began: datetime
    passed: bool
    created_at: datetime


class _MachineJobs:
    """The passed and failed jobs of some machines. Each day is read once, since every lull of an outage asks."""

    def __init__(self, repository: Repository, machines: Q) -> None:
        self._repository = repository
        self._machines = machines
        self._by_day: dict[datetime, list[_Job]] = {}

    def between(self, since: datetime, until: datetime) -> list[_Job]:
        """Return the jobs that started in a period, after at most a day in the queue before it."""
        earliest = since - DAY
        first = start_of_day(earliest)
        days = [first + DAY * number for number in range((until - first).days + 1)]
        unread = [day for day in days if day not in self._by_day]
        if unread:
            self._read(unread)
        started = (job for day in days for job in self._by_day[day] if since <= job.began <= until)
        return [job for job in started if earliest <= job.created_at <= until]

    def _read(self, days: Sequence[datetime]) -> None:
        jobs = Job.objects.filter(
            self._machines, repository=self._repository, created_at__gte=days[0], created_at__lt=days[-1] + DAY
        )
        # A bisection's shards run few tests or none, so their passes prove nothing of a machine.
        jobs = jobs.exclude(branch__startswith=BISECTION_BRANCH_PREFIX).passed_or_failed()
        rows = jobs.values_list("started_at", "conclusion", "created_at")
        read = (_Job(began, conclusion == "success", at) for began, conclusion, at in rows if began)
        by_day = group_by(read, lambda job: (job.created_at - days[0]).days)
        self._by_day |= {day: by_day.get((day - days[0]).days, []) for day in days}


def _regressions(
    repository: Repository, branch: str, members: Sequence[IncidentMember], newest: datetime
) -> Iterator[IncidentDraft]:
    """Draft the regressions and bursts among one branch's failures, and queue requests for the suspects' files."""
    jobs = {
        job for member in members for job in (member.job, member.good_job, member.fixed_job) if job and job.on_trunk
    }
    history = read_branch_history(
        repository, branch, {job.sha for job in jobs}, to_tip=not all(map(_has_ended, members))
    )
    regressions = list(find_regressions(members, history))
    in_regressions = {member for _, breakage_members in regressions for member in breakage_members}
    yield from burst_incidents((member for member in members if member not in in_regressions), newest)
    for breakage, breakage_members in regressions:
        suspects = [commit.sha for commit in breakage.suspects(history)]
        files = {}
        if 1 < len(suspects) <= MAX_FETCHED_SUSPECTS:
            files = dict(Commit.objects.filter(repository=repository, sha__in=suspects).values_list("sha", "files"))
            queue.enqueue(
                queue.new_work(repository, WorkKind.COMMIT_FILES, sha, Priority.PULL, breakage.last.at)
                for sha, known in files.items()
                if known is None
            )
        bounds = {result.job_id for streak in breakage.streaks for result in (streak.good, streak.failing[0]) if result}
        environments = {
            key: JobEnvironment(*values)
            for ids in batches(bounds)
            for key, *values in Job.objects.filter(id__in=ids).values_list("id", *JobEnvironment._fields)
        }
        yield regression_incident(breakage, breakage_members, history, files, environments, newest)


def _has_ended(member: IncidentMember) -> bool:
    """Return whether a failure needs no later trunk commits: it was fixed, or is a pull request's."""
    return bool(member.fixed_job) or not member.job.on_trunk
