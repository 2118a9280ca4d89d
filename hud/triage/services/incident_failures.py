"""Reads the failures of some problems, far enough on both sides to contain every incident that a change can touch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import BigIntegerField, F, Max, Min, Q
from django.db.models.functions import Coalesce

from hud.core.models import Repository
from hud.triage.analysis.facts import TimeSpan
from hud.triage.analysis.incidents import IncidentKind, IncidentMember, ProblemKey
from hud.triage.models import FailureVerdict, Incident, MachineFinding
from hud.triage.queries.duplicates import Duplicates, without_duplicates
from hud.triage.queries.job_facts import JobFactsCache

COLUMNS = (
    "problem",
    "problem_at",
    "failure__job_id",
    "good_job",
    "fixed_job",
    "like_job",
    "incident_id",
    "failure_id",
    "failure__test",
    "failure__signature",
    "cause",
    "failure__recovered",
    "failure__generic",
    "failure__error",
    "failure__text",
)
COMPARED_COLUMNS = (Coalesce("checksum", -F("pk"), output_field=BigIntegerField()), "incident_id")
"""Two tests whose verdicts are equal in these are in the same regressions. One without a checksum equals no other."""


@dataclass
class IncidentScope:
    """The failures to regroup, by problem (`mentions`), and what is stored about them now."""

    mentions: dict[str, list[IncidentMember]]
    incidents: list[Incident]
    """The stored incidents that these failures must account for."""
    links: dict[int, int | None]
    """The incident that each failure is linked to now."""
    reasons: dict[int, str]
    """By job id, why its host or pool is suspect."""
    complete: Collection[str] = ()
    """The problems of which `links` has every failure that is linked to one of `incidents`."""


def read_incident_scope(jobs: JobFactsCache, times: Mapping[str, Sequence[datetime]]) -> IncidentScope:
    """Read all that is needed to regroup some problems. `times` are, by problem, when something changed."""
    repository = jobs.repository
    regressions = {problem for problem in times if ProblemKey.parse(problem).kind == IncidentKind.REGRESSION}
    findings = list(MachineFinding.objects.filter(repository=repository, problem__in=times).defer("blamed"))
    whole_jobs = [
        (finding.problem, IncidentMember(job, job.at)) for finding in findings for job in jobs.of(finding.job_ids)
    ]
    spans = {problem: TimeSpan(min(at), max(at)) for problem, at in times.items()}
    chained = {problem: span for problem, span in spans.items() if problem not in regressions}
    rows, incident_ids, members = _read_chains(repository, chained, whole_jobs) if chained else ([], [], [])
    duplicates: dict[int, Duplicates] = {}
    for problem in regressions:
        nearby, nearby_ids = _nearby_regressions(repository, problem, spans[problem])
        selections, left_out = without_duplicates(nearby, "failure__test", COMPARED_COLUMNS)
        for selection in selections:
            # Another worker may have moved a failure to another problem meanwhile.
            rows += [row for row in selection.values_list(*COLUMNS, named=True) if row.problem == problem]
        duplicates |= left_out
        incident_ids += nearby_ids
    jobs.load(job_id for row in rows for job_id in (row.failure__job_id, row.good_job, row.fixed_job) if job_id)
    members += [(row.problem, _member(row, jobs, duplicates.get(row.failure_id, Duplicates()))) for row in rows]
    by_problem: dict[str, list[IncidentMember]] = {}
    for problem, member in members:
        by_problem.setdefault(problem, []).append(member)
    for group in by_problem.values():
        group.sort(key=lambda member: (member.job.id, member.test or "", member.signature))
    links = {row.failure_id: row.incident_id for row in rows}
    for failure_id in duplicates.keys() & links.keys():
        links |= dict.fromkeys(duplicates[failure_id].ids, links[failure_id])
    return IncidentScope(
        mentions=by_problem,
        incidents=list(Incident.objects.in_bulk(incident_ids).values()),
        links=links,
        reasons={job_id: finding.reason for finding in findings for job_id in finding.job_ids},
        complete=regressions,
    )


def _read_chains(
    repository: Repository, spans: Mapping[str, TimeSpan], whole_jobs: Sequence[tuple[str, IncidentMember]]
) -> tuple[list[Any], list[int], list[tuple[str, IncidentMember]]]:
    """Return the verdict rows, incident ids and whole jobs that short gaps chain to each problem's changed period."""
    incidents = Incident.objects.filter(repository=repository, problem__in=spans, withdrawn=False)
    stored = list(incidents.values_list("problem", "problem_from", "problem_until", "id"))
    known_periods = [(problem, since, until) for problem, since, until, _ in stored]
    known_periods += [(problem, member.at, member.at) for problem, member in whole_jobs]
    spans = _widened(spans, known_periods)

    # Each failure that is read can widen its problem's span, so read until no span grows.
    verdicts: Any = FailureVerdict.objects.filter(repository=repository, problem__in=spans)
    while True:
        reach = _reach(spans)
        rows = list(verdicts.filter(problem_at__range=reach).values_list(*COLUMNS, named=True))
        spans = _widened(spans, [*known_periods, *((row.problem, row.problem_at, row.problem_at) for row in rows)])
        if _reach(spans) == reach:
            break

    def in_scope(problem: str, at: datetime) -> bool:
        return spans[problem].since <= at <= spans[problem].until

    return (
        [row for row in rows if in_scope(row.problem, row.problem_at)],
        [incident_id for problem, since, _, incident_id in stored if in_scope(problem, since)],
        [(problem, member) for problem, member in whole_jobs if in_scope(problem, member.at)],
    )


def _nearby_regressions(repository: Repository, problem: str, changed: TimeSpan) -> tuple[Any, list[int]]:
    """Return the queryset of verdicts and the incident ids of a branch's whole regressions near a changed period.

    A busy branch nearly always has some regression, so a chain of them would reach back to its first day.
    """
    since, until = _reach({problem: changed})
    incidents = Incident.objects.filter(
        repository=repository, problem=problem, withdrawn=False, problem_from__lte=until, problem_until__gte=since
    )
    periods = incidents.aggregate(since=Min("problem_from", default=since), until=Max("problem_until", default=until))
    verdicts = FailureVerdict.objects.filter(
        Q(problem_at__range=(since, until)) | Q(incident__in=incidents),
        repository=repository,
        problem=problem,
        problem_at__range=(min(since, periods["since"]), max(until, periods["until"])),
    )
    return verdicts, list(incidents.values_list("id", flat=True))


def _member(row: Any, jobs: JobFactsCache, duplicates: Duplicates) -> IncidentMember:
    """Build a member from a verdict's named row of `COLUMNS`."""
    job = jobs[row.failure__job_id]
    return IncidentMember(
        job=job,
        at=row.problem_at,
        failure_id=row.failure_id,
        test=row.failure__test,
        signature=row.failure__signature,
        cause=row.cause,
        failed_job=job.failed and not row.failure__recovered,
        good_job=jobs.get(row.good_job),
        fixed_job=jobs.get(row.fixed_job),
        like_job_id=row.like_job,
        generic=row.failure__generic,
        error=row.failure__error or ("" if row.failure__test else row.failure__text),
        equal_tests=duplicates.tests,
        equal_failure_ids=duplicates.ids,
    )


def _widened(spans: Mapping[str, TimeSpan], periods: Sequence[tuple[str, datetime, datetime]]) -> dict[str, TimeSpan]:
    """Extend each problem's span over those of its periods that are chained to it by gaps short enough."""
    by_problem: dict[str, list[tuple[datetime, datetime]]] = {}
    for problem, start, end in periods:
        by_problem.setdefault(problem, []).append((start, end))
    widened = dict(spans)
    for problem, bounds in by_problem.items():
        since, until = spans[problem]
        gap = ProblemKey.parse(problem).gap
        for start, end in sorted(bounds):
            if start <= until + gap:
                until = max(until, end)
        for end, start in sorted(((end, start) for start, end in bounds), reverse=True):
            if end >= since - gap:
                since = min(since, start)
        widened[problem] = TimeSpan(since, until)
    return widened


def _reach(spans: Mapping[str, TimeSpan]) -> TimeSpan:
    """Return the period in which a failure could join any of the spans."""
    padded = [(span, ProblemKey.parse(problem).gap) for problem, span in spans.items()]
    return TimeSpan(min(span.since - gap for span, gap in padded), max(span.until + gap for span, gap in padded))
