"""Reads what each kind of incident needs beyond its failures, and has the analysis draft it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial

from django.db.models import Q

from hud.ci.models import Commit, Job
from hud.core.analysis.grouping import split_at_gaps
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.triage.analysis.facts import DAY, JobFacts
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
from hud.triage.queries.job_facts import read_job_facts
from hud.triage.queries.rollups import daily_counts
from hud.triage.services.branch_history import read_branch_history
from hud.triage.services.incident_failures import IncidentScope

MAX_FETCHED_SUSPECTS = 60
"""Each costs a request, and a wider range is likely to narrow before anyone reads it."""


def draft_incidents(
    repository: Repository, scope: IncidentScope, newest: datetime
) -> Iterator[tuple[ProblemKey, IncidentDraft]]:
    groups = [
        (problem, chain)
        for problem, mentions in sorted((ProblemKey.parse(key), value) for key, value in scope.mentions.items())
        for chain in split_at_gaps(mentions, lambda item: item.at, problem.gap)
    ]
    flakes = [chain for problem, chain in groups if problem.topic == IncidentKind.FLAKY]
    runs = recent_runs(repository, [(chain[0].test, chain[-1].at) for chain in flakes if chain[0].test])
    for problem, chain in groups:
        between = partial(_jobs_between, repository, _machines(problem, chain))
        drafts: Sequence[IncidentDraft | None]
        match problem.topic:
            case IncidentKind.REGRESSION:
                drafts = list(_regressions(repository, problem.subject.partition(" ")[0], chain, newest))
            case IncidentKind.FLAKY:
                drafts = [flaky_incident(chain, runs.get(problem.subject, {}), newest)]
            case IncidentKind.INFRA:
                drafts = outage_incidents(chain, between, newest)
            case _:
                reason = next((scope.reasons[m.job.id] for m in reversed(chain) if m.job.id in scope.reasons), "")
                drafts = [machine_incident(problem, chain, reason, between, newest)]
        yield from ((problem, draft) for draft in drafts if draft)


def recent_runs(repository: Repository, last_flakes: Collection[tuple[str, datetime]]) -> Mapping[str, DailyRuns]:
    """By test, its runs in the weeks around its last flake."""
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


def _machines(problem: ProblemKey, mentions: Sequence[IncidentMember]) -> Q:
    if problem.topic == IncidentKind.HOST:
        if any(item.job.host for item in mentions):
            return Q(host=problem.subject)
        uuids = {uuid for item in mentions if not item.job.from_fork for uuid in item.job.gpu_uuids} or {
            problem.subject
        }
        return Q(*(("gpu_uuids__icontains", uuid) for uuid in uuids), _connector=Q.OR)
    pools = {item.job.pool for item in mentions if item.job.pool}
    return Q(pool__in=pools) if pools else Q(lane__in={item.job.lane for item in mentions})


def _jobs_between(repository: Repository, machines: Q, since: datetime, until: datetime) -> list[JobFacts]:
    jobs = Job.objects.filter(machines, repository=repository, created_at__range=(since - DAY, until))
    decided = jobs.filter(Q(failed=True) | Q(conclusion="success"), started_at__range=(since, until))
    return read_job_facts(decided)


def _regressions(
    repository: Repository, branch: str, mentions: Sequence[IncidentMember], newest: datetime
) -> Iterator[IncidentDraft]:
    jobs = {job for item in mentions for job in (item.job, item.good_job, item.fixed_job) if job and job.on_trunk}
    line = read_branch_history(repository, branch, {job.sha for job in jobs}, to_tip=not all(map(_has_ended, mentions)))
    for breakage, own in find_regressions(mentions, line):
        suspects = [commit.sha for commit in breakage.suspects(line)]
        files = {}
        if 1 < len(suspects) <= MAX_FETCHED_SUSPECTS:
            files = dict(Commit.objects.filter(repository=repository, sha__in=suspects).values_list("sha", "files"))
            queue.enqueue(
                queue.new_work(repository, WorkKind.COMMIT_FILES, sha, Priority.PULL, breakage.last.at)
                for sha, known in files.items()
                if known is None
            )
        bounds = {point.job_id for streak in breakage.streaks for point in (streak.good, streak.failing[0]) if point}
        environments = {
            key: JobEnvironment(*values)
            for ids in batches(bounds)
            for key, *values in Job.objects.filter(id__in=ids).values_list("id", *JobEnvironment._fields)
        }
        yield regression_incident(breakage, own, line, files, environments, newest)


def _has_ended(mention: IncidentMember) -> bool:
    return bool(mention.fixed_job) or not mention.job.on_trunk
