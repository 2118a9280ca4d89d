"""Groups judged failures into problems, and says when one is over. Regressions have a module of their own."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from typing import NamedTuple

from hud.core.analysis.formatting import count_text, on_gpu_text, truncate
from hud.core.analysis.grouping import group_by, split_at_gaps
from hud.triage.analysis.facts import JobFacts, Sighting
from hud.triage.analysis.infrastructure import SERVICES
from hud.triage.analysis.stats import clean_runs_needed
from hud.triage.analysis.test_states import flake_course
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause, Judgement

LONGEST_TITLE = 160
DailyRuns = Mapping[str | None, Mapping[date, int]]
"""A test's, by GPU family and day."""


class IncidentKind(StrEnum):
    REGRESSION = "regression"
    FLAKY = "flaky"
    HOST = "host"
    INFRA = "infra"


class Problem(NamedTuple):
    """Only failures of one problem can share an incident."""

    topic: str
    """An `IncidentKind`, or `pool`."""
    subject: str

    def __str__(self) -> str:
        return f"{self.topic}:{self.subject}"

    @classmethod
    def parse(cls, text: str) -> "Problem":
        topic, _, subject = text.partition(":")
        return cls(topic, subject)

    @classmethod
    def of_machine(cls, name: str, is_pool: bool) -> "Problem":
        return cls(Cause.POOL if is_pool else IncidentKind.HOST, name)

    @property
    def kind(self) -> IncidentKind:
        return IncidentKind.INFRA if self.topic == Cause.POOL else IncidentKind(self.topic)

    @property
    def gap(self) -> timedelta:
        """Failures further apart than this are never one incident."""
        return THRESHOLDS.outage_lull if self.topic == IncidentKind.INFRA else THRESHOLDS.quiet


def problem_of(sighting: Sighting, found: Judgement) -> tuple[Problem, datetime] | None:
    """With the time that places the failure among the problem's others."""
    job = sighting.job
    if found.like_job or (job.on_trunk and found.cause in (Cause.REGRESSION, Cause.LONE)):
        trunk_job = found.like_job or job
        # An error that names no cause is one problem only within one test, or one lane.
        scope = f" {sighting.test or job.lane}" if sighting.generic else ""
        return Problem(IncidentKind.REGRESSION, f"{trunk_job.branch} {sighting.digest}{scope}"), trunk_job.at
    # A job that repeats disabled tests is meant to see them flake.
    if found.cause == Cause.FLAKE and (not job.is_evidence or (not sighting.test and sighting.generic)):
        return None
    match found.cause:
        case Cause.FLAKE:
            return Problem(IncidentKind.FLAKY, sighting.test or sighting.digest), job.at
        case Cause.ROAMING:
            return Problem(IncidentKind.FLAKY, sighting.digest), job.at
        case Cause.HOST | Cause.POOL:
            return Problem.of_machine(found.machine, found.cause == Cause.POOL), job.at
        case Cause.INFRA:
            return Problem(IncidentKind.INFRA, "service" if sighting.kind in SERVICES else sighting.kind), job.began
    return None


@dataclass(frozen=True, slots=True, eq=False)
class Mention:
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


class Ending(NamedTuple):
    at: datetime | None = None
    text: str = ""
    """Why it is resolved, or how far it is from that."""

    def or_quiet(self, last_seen: datetime, newest: datetime) -> "Ending":
        """`newest` is the time of the repository's newest job."""
        deadline = last_seen + THRESHOLDS.quiet
        if self.at or newest <= deadline:
            return self
        return Ending(deadline, f"It was not seen for {THRESHOLDS.quiet.days} days, although no runs prove it gone.")


@dataclass(frozen=True, eq=False)
class Draft:
    """An incident, before it is matched with a stored one."""

    mentions: Sequence[Mention]
    title: str
    reason: str
    ending: Ending
    details: Mapping[str, object] = field(default_factory=dict)
    """What only a regression has."""


def jobs_of(mentions: Sequence[Mention]) -> list[JobFacts]:
    return sorted({mention.job for mention in mentions}, key=lambda job: (job.at, job.id))


def usual_signature(mentions: Sequence[Mention]) -> str:
    counts = Counter(mention.signature for mention in mentions if mention.signature)
    return min(counts, key=lambda signature: (-counts[signature], signature), default="")


def titled(subject: str, mentions: Sequence[Mention]) -> str:
    return truncate(": ".join(filter(None, (subject, usual_signature(mentions)))), LONGEST_TITLE)


def reach(jobs: Sequence[JobFacts]) -> str:
    pulls = len({job.pull for job in jobs if job.pull})
    return count_text(len(jobs), "job") + (f", including those of {count_text(pulls, 'pull request')}" if pulls else "")


def flaky_incident(mentions: Sequence[Mention], runs: DailyRuns, newest: datetime) -> Draft | None:
    jobs = jobs_of(mentions)
    trusted = [job for job in jobs if not job.from_fork]
    if len({job.pull or job.id for job in trusted}) < THRESHOLDS.flakes:
        return None
    test, *others = {mention.test for mention in mentions}
    if test and not others:
        title = f"{test.rpartition('::')[2]} is flaky"
    else:
        title = titled("One error strikes different tests" if others else "A job fails on and off", mentions)
    failed = len({mention.job for mention in mentions if mention.failed_job})
    saved = f"; a retry saved {len(jobs) - failed} of those jobs" if failed < len(jobs) else ""
    reason = f"It came and went in {reach(jobs)}{saved}."
    return Draft(mentions, title, reason, flake_ending([(job.at, job.gpu) for job in jobs], runs, newest))


def flake_ending(flakes: Sequence[tuple[datetime, str | None]], runs: DailyRuns, newest: datetime) -> Ending:
    """It is over when it has stopped on each GPU family that had it lately."""
    last = max(at for at, _ in flakes)
    recent = [(at, gpu) for at, gpu in flakes if at >= last - THRESHOLDS.look_back]
    days = min(at for at, _ in recent).date(), (last + THRESHOLDS.quiet).date()
    stops = {}
    for gpu, own in group_by(recent, lambda flake: flake[1]).items():
        counts = {day: count for day, count in runs.get(gpu, {}).items() if days[0] <= day <= days[1]}
        stops[gpu] = flake_course([at for at, _ in own], counts).stopped_on
    if None in stops.values():
        return Ending().or_quiet(last, newest)
    at = max(last, *(datetime.combine(day, time(), last.tzinfo) for day in stops.values() if day))
    return Ending(
        at, f"It has had enough clean runs{' and'.join(sorted(map(on_gpu_text, stops)))} to show that it stopped."
    )


LaterJobs = Callable[[datetime, datetime], Sequence[JobFacts]]
"""The finished jobs, between two times, of the machines that a problem hit."""


def machine_incident(
    problem: Problem, mentions: Sequence[Mention], reason: str, between: LaterJobs, newest: datetime
) -> Draft:
    """It is over after so many passing jobs that the fault should have shown in them."""
    jobs = jobs_of(mentions)
    first, last = min(job.began for job in jobs), max(job.began for job in jobs)
    runs = between(first, last + THRESHOLDS.quiet)
    needed = clean_runs_needed(len(jobs), sum(job.began <= last for job in runs), THRESHOLDS.recovery_jobs)
    subject = f"Pool {problem.subject}" if problem.topic == Cause.POOL else problem.subject
    reason = f"{subject} {reason}." if reason else f"{subject} alone fails this way, in {reach(jobs)}."
    ending = _ending([job for job in runs if job.began > last and job.passed], needed, "on it")
    return Draft(mentions, titled(f"{subject} is failing jobs", mentions), reason, ending.or_quiet(last, newest))


def outage_incidents(mentions: Sequence[Mention], between: LaterJobs, newest: datetime) -> list[Draft]:
    """A lull in which nothing passed does not end an outage: there may have been nothing to run."""
    spells = split_at_gaps(mentions, lambda item: item.at, THRESHOLDS.outage_gap)
    if len(jobs_of(mentions)) < THRESHOLDS.outage_jobs:
        return []
    outages = spells[:1]
    for spell in spells[1:]:
        if any(job.began < spell[0].at for job in _first_passes(between, outages[-1][-1].at, spell[0].at, 1)):
            outages.append(spell)
        else:
            outages[-1] += spell
    return [draft for outage in outages if (draft := _outage(outage, between, newest))]


def _outage(mentions: Sequence[Mention], between: LaterJobs, newest: datetime) -> Draft | None:
    jobs = jobs_of(mentions)
    if len(jobs) < THRESHOLDS.outage_jobs or all(job.from_fork for job in jobs):
        return None
    last = max(job.began for job in jobs)
    pools = sorted({job.pool for job in jobs if job.pool})
    where = f" in pool {pools[0]}" if len(pools) == 1 else f" in {len(pools)} pools" if pools else ""
    later = _first_passes(between, last, last + THRESHOLDS.quiet, THRESHOLDS.outage_jobs)
    ending = _ending(later, THRESHOLDS.outage_jobs, "there").or_quiet(last, newest)
    return Draft(
        mentions, titled(f"Outage{where}", mentions), f"The infrastructure{where} failed {reach(jobs)}.", ending
    )


def _first_passes(between: LaterJobs, after: datetime, until: datetime, wanted: int) -> list[JobFacts]:
    """It looks only as far as it must to find so many, since a busy pool runs thousands of jobs in two weeks."""
    ahead = timedelta(hours=1)
    while True:
        passes = [job for job in between(after, min(after + ahead, until)) if job.began > after and job.passed]
        if len(passes) >= wanted or after + ahead >= until:
            return passes
        ahead *= 8


def _ending(passing: Sequence[JobFacts], needed: int, where: str) -> Ending:
    if len(passing) >= needed:
        return Ending(sorted(job.began for job in passing)[needed - 1], f"{needed} jobs have passed {where} since.")
    return Ending(None, f"{len(passing)} of the {needed} passing jobs that would resolve it have run {where} since.")
