"""Groups judged failures into problems, and says when one is over. Regressions have a module of their own."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from typing import NamedTuple, Protocol

from hud.core.analysis.formatting import count_text, on_gpu_text, truncate
from hud.core.analysis.grouping import split_at_gaps
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.infrastructure import SERVICE_KINDS
from hud.triage.analysis.stats import clean_runs_needed
from hud.triage.analysis.test_states import flake_trend
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict

MAX_TITLE_LENGTH = 160
DailyRuns = Mapping[str | None, Mapping[date, int]]
"""A test's, by GPU family and day."""


class IncidentKind(StrEnum):
    """What kind of problem an incident is about."""

    REGRESSION = "regression"
    FLAKY = "flaky"
    HOST = "host"
    INFRA = "infra"


class ProblemKey(NamedTuple):
    """Identifies a problem, such as one test's flakes. Only failures of one problem can share an incident."""

    topic: str
    """An `IncidentKind`, `pool` or `roaming`."""
    subject: str

    def __str__(self) -> str:
        return f"{self.topic}:{self.subject}"

    @classmethod
    def parse(cls, text: str) -> "ProblemKey":
        """Read a key from its stored form, `topic:subject`."""
        topic, _, subject = text.partition(":")
        return cls(topic, subject)

    @classmethod
    def of_machine(cls, name: str, is_pool: bool) -> "ProblemKey":
        """Return the key of a host's or pool's problem."""
        return cls(Cause.POOL if is_pool else IncidentKind.HOST, name)

    @property
    def kind(self) -> IncidentKind:
        """The kind of the problem's incidents. Those of a pool and of a roaming error are `infra`."""
        return IncidentKind.INFRA if self.topic in (Cause.POOL, Cause.ROAMING) else IncidentKind(self.topic)

    @property
    def gap(self) -> timedelta:
        """The longest time between two failures of one incident."""
        if self.topic == IncidentKind.REGRESSION:
            return THRESHOLDS.longest_pause
        return THRESHOLDS.outage_lull if self.topic == IncidentKind.INFRA else THRESHOLDS.quiet


def problem_key_of(sighting: FailureFacts, found: ExplainedVerdict) -> tuple[ProblemKey, datetime] | None:
    """Return the problem that a failure with the verdict `found` belongs to, and the time to file it under."""
    job = sighting.job
    if found.like_job or (job.on_trunk and found.cause in (Cause.REGRESSION, Cause.LONE)):
        trunk_job = found.like_job or job
        return ProblemKey(IncidentKind.REGRESSION, trunk_job.branch), trunk_job.at
    # A job that repeats disabled tests is meant to see them flake.
    if found.cause == Cause.FLAKE and (not job.is_evidence or (not sighting.test and sighting.generic)):
        return None
    match found.cause:
        case Cause.FLAKE:
            return ProblemKey(IncidentKind.FLAKY, sighting.test or sighting.digest), job.at
        case Cause.ROAMING:
            return ProblemKey(Cause.ROAMING, sighting.digest), job.at
        case Cause.HOST | Cause.POOL:
            return ProblemKey.of_machine(found.machine, found.cause == Cause.POOL), job.at
        case Cause.INFRA:
            subject = "service" if sighting.kind in SERVICE_KINDS else sighting.kind
            return ProblemKey(IncidentKind.INFRA, subject), job.began
    return None


@dataclass(frozen=True, slots=True, eq=False)
class IncidentMember:
    """A failure, or a whole job, that may belong to an incident."""

    job: JobFacts
    at: datetime
    failure_id: int | None = None
    test: str | None = None
    signature: str = ""
    cause: str = ""
    failed_job: bool = True
    good_job: JobFacts | None = None
    fixed_job: JobFacts | None = None
    like_job_id: int | None = None
    generic: bool = False
    error: str = ""
    """The error as it was printed, of which `signature` is the masked form."""
    equal_tests: Sequence[str] = ()
    """More tests that it stands for, since all their failures in a branch's regressions are like those of `test`."""
    equal_failure_ids: Sequence[int] = ()

    @property
    def size(self) -> int:
        """The number of failures that it stands for."""
        return 1 + len(self.equal_tests)


class Resolution(NamedTuple):
    """The time at which an incident was resolved (None while it is open), and why."""

    at: datetime | None = None
    text: str = ""
    """Why it is resolved, or how far it is from that."""

    def or_resolved_by_silence(self, last_seen: datetime, newest: datetime) -> "Resolution":
        """Return this resolution or, if it is open and has not been seen for long, one that closes it.

        `newest` is the time of the repository's newest job.
        """
        deadline = last_seen + THRESHOLDS.quiet
        if self.at or newest <= deadline:
            return self
        return Resolution(deadline, f"Not seen for {THRESHOLDS.quiet.days} days. No passing runs confirm a fix.")


@dataclass(frozen=True, eq=False)
class IncidentDraft:
    """An incident with its members (`mentions`) and resolution (`ending`), before it is matched with a stored one."""

    mentions: Sequence[IncidentMember]
    title: str
    reason: str
    ending: Resolution
    details: Mapping[str, object] = field(default_factory=dict)
    """What only a regression has."""
    kind: IncidentKind | None = None
    """Its kind, if that is not its problem's."""


def member_jobs(mentions: Sequence[IncidentMember]) -> list[JobFacts]:
    """Return the members' distinct jobs, oldest first."""
    return sorted({member.job for member in mentions}, key=lambda job: (job.at, job.id))


def member_tests(mentions: Sequence[IncidentMember]) -> list[str]:
    """Return the members' distinct tests, sorted."""
    equal = {member.test: member.equal_tests for member in mentions if member.test}
    return sorted(set(equal).union(*equal.values()))


def most_common_signature(mentions: Sequence[IncidentMember]) -> str:
    """Return the signature that most members have, or an empty string."""
    counts = Counter[str]()
    for member in mentions:
        if member.signature:
            counts[member.signature] += member.size
    return min(counts, key=lambda signature: (-counts[signature], signature), default="")


def incident_title(subject: str, mentions: Sequence[IncidentMember]) -> str:
    """Return `subject`, followed by an example of the members' most common error, cut to a title's length.

    The example is the earliest, so that the title stays the same while the incident grows.
    """
    signature = most_common_signature(mentions)
    alike = (member for member in mentions if member.signature == signature)
    first = min(alike, key=lambda member: (member.job.at, member.job.id, member.test or "", member.error), default=None)
    example = first.error.partition("\n")[0] if first else ""
    return truncate(": ".join(filter(None, (subject, example or signature))), MAX_TITLE_LENGTH)


def impact_text(jobs: Sequence[JobFacts]) -> str:
    """Count the jobs and their pull requests, as in `34 jobs · 5 PRs`."""
    pulls = len({job.pull for job in jobs if job.pull})
    text = count_text(len(jobs), "job")
    if pulls:
        text += f" · {count_text(pulls, 'PR')}"
    return text


def flaky_incident(mentions: Sequence[IncidentMember], runs: DailyRuns, newest: datetime) -> IncidentDraft | None:
    """Draft the incident for a flake or a roaming error, or return None if too few trunk jobs and authors had it."""
    jobs = member_jobs(mentions)
    if len({job.source if job.pull or job.from_fork else job.id for job in jobs}) < THRESHOLDS.flakes:
        return None
    test, *others = {member.test for member in mentions}
    if test and not others:
        title = f"{test.rpartition('::')[2]} is flaky"
    else:
        title = incident_title("Same error in different tests" if others else "Flaky job", mentions)
    failed = len({member.job for member in mentions if member.failed_job})
    saved = f" · {count_text(len(jobs) - failed, 'job')} passed on a retry" if failed < len(jobs) else ""
    reason = f"{'Hit' if others else 'Flaked in'} {impact_text(jobs)}{saved}."
    return IncidentDraft(mentions, title, reason, flake_resolution([(job.at, job.gpu) for job in jobs], runs, newest))


def flake_resolution(flakes: Sequence[tuple[datetime, str | None]], runs: DailyRuns, newest: datetime) -> Resolution:
    """Resolve a flake once it has stopped on each GPU family that had it recently.

    `flakes` are pairs of a time and a GPU family. `newest` is the time of the repository's newest job.
    """
    last = max(at for at, _ in flakes)
    recent = [(at, gpu) for at, gpu in flakes if at >= last - THRESHOLDS.look_back]
    first_day = min(at for at, _ in recent).date()
    last_day = (last + THRESHOLDS.quiet).date()
    stops = {}
    for gpu in {gpu for _, gpu in recent}:
        counts = {day: count for day, count in runs.get(gpu, {}).items() if first_day <= day <= last_day}
        stops[gpu] = flake_trend([at for at, family in recent if family == gpu], counts).stopped_on
    if None in stops.values():
        return Resolution().or_resolved_by_silence(last, newest)
    at = max(last, *(datetime.combine(day, time(), last.tzinfo) for day in stops.values() if day))
    families = " and".join(sorted(map(on_gpu_text, stops)))
    return Resolution(at, f"Stopped flaking: enough clean runs{families}.")


class FinishedJob(Protocol):
    """What shows of a job whether its machine works."""

    @property
    def began(self) -> datetime: ...

    @property
    def passed(self) -> bool: ...


JobsBetween = Callable[[datetime, datetime], Sequence[FinishedJob]]
"""The finished jobs, between two times, of the machines that a problem hit."""


def machine_incident(
    problem: ProblemKey,
    mentions: Sequence[IncidentMember],
    reason: str,
    between: JobsBetween,
    newest: datetime,
    node: str | None = None,
) -> IncidentDraft:
    """Draft the incident for a bad host or pool.

    It is resolved after so many passing jobs that the fault should have shown in them.
    """
    jobs = member_jobs(mentions)
    first = min(job.began for job in jobs)
    last = max(job.began for job in jobs)
    runs = between(first, last + THRESHOLDS.quiet)
    needed = clean_runs_needed(len(jobs), sum(job.began <= last for job in runs), THRESHOLDS.recovery_jobs)
    subject = f"Pool {problem.subject}" if problem.topic == Cause.POOL else problem.subject
    if node:
        subject += f" on {node}"
    reason = f"{subject} {reason}." if reason else f"Only {subject} has this error: {impact_text(jobs)}."
    resolution = _resolution([job for job in runs if job.began > last and job.passed], needed)
    return IncidentDraft(
        mentions,
        incident_title(f"{subject} is failing jobs", mentions),
        reason,
        resolution.or_resolved_by_silence(last, newest),
    )


def outage_incidents(mentions: Sequence[IncidentMember], between: JobsBetween, newest: datetime) -> list[IncidentDraft]:
    """Split infrastructure failures into outages, and draft an incident for each that is large enough.

    A lull in which nothing passed does not end an outage: there may have been nothing to run.
    """
    bursts = split_at_gaps(mentions, lambda member: member.at, THRESHOLDS.outage_gap)
    if len(member_jobs(mentions)) < THRESHOLDS.outage_jobs:
        return []
    outages = bursts[:1]
    for burst in bursts[1:]:
        if any(job.began < burst[0].at for job in _first_passes(between, outages[-1][-1].at, burst[0].at, 1)):
            outages.append(burst)
        else:
            outages[-1] += burst
    drafts = [_outage(outage, between, newest) for outage in outages]
    return [draft for draft in drafts if draft]


def _outage(members: Sequence[IncidentMember], between: JobsBetween, newest: datetime) -> IncidentDraft | None:
    """Draft one outage's incident, or return None if it hit too few jobs or only one author's fork."""
    jobs = member_jobs(members)
    is_one_fork = all(job.from_fork for job in jobs) and len({job.source for job in jobs}) == 1
    if len(jobs) < THRESHOLDS.outage_jobs or is_one_fork:
        return None
    last = max(job.began for job in jobs)
    pools = sorted({job.pool for job in jobs if job.pool})
    where = ""
    if len(pools) == 1:
        where = f" in pool {pools[0]}"
    elif pools:
        where = f" in {len(pools)} pools"
    later = _first_passes(between, last, last + THRESHOLDS.quiet, THRESHOLDS.outage_jobs)
    resolution = _resolution(later, THRESHOLDS.outage_jobs).or_resolved_by_silence(last, newest)
    return IncidentDraft(
        members,
        incident_title(f"Outage{where}", members),
        f"Infrastructure errors{where} failed {impact_text(jobs)}.",
        resolution,
    )


def _first_passes(between: JobsBetween, after: datetime, until: datetime, wanted: int) -> list[FinishedJob]:
    """Return passing jobs that began after a time, looking only as far as it takes to find `wanted` of them.

    A busy pool runs thousands of jobs in two weeks.
    """
    ahead = timedelta(hours=1)
    while True:
        passes = [job for job in between(after, min(after + ahead, until)) if job.began > after and job.passed]
        if len(passes) >= wanted or after + ahead >= until:
            return passes
        ahead *= 8


def _resolution(passing: Sequence[FinishedJob], needed: int) -> Resolution:
    """Resolve an incident at the `needed`-th passing job, or say how many have run so far."""
    if len(passing) >= needed:
        return Resolution(sorted(job.began for job in passing)[needed - 1], f"{needed} jobs have passed since.")
    return Resolution(None, f"Passing jobs since: {len(passing)} of {needed} needed to resolve.")
