"""Reads the failures of some problems, far enough on both sides to hold every incident that a change can touch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import TimeSpan
from hud.triage.analysis.incidents import IncidentMember, ProblemKey
from hud.triage.models import FailureVerdict, Incident, MachineFinding
from hud.triage.queries.job_facts import JobFactsCache

COLUMNS = (
    *("problem", "problem_at", "failure__job_id", "good_job", "fixed_job", "like_job", "incident_id"),
    *("failure_id", "failure__test", "failure__signature", "cause", "failure__recovered"),
)


@dataclass
class IncidentScope:
    mentions: dict[str, list[IncidentMember]]
    incidents: list[Incident]
    """The stored ones that these mentions must account for."""
    links: dict[int, int | None]
    """The incident that each failure is linked to now."""
    reasons: dict[int, str]
    """By job id, why its host or pool is suspect."""


def read_incident_scope(jobs: JobFactsCache, times: Mapping[str, Sequence[datetime]]) -> IncidentScope:
    """`times` are, by problem, those at which something changed."""
    repository = jobs.repository
    incidents = Incident.objects.filter(repository=repository, problem__in=times, withdrawn=False)
    stored = list(incidents.values_list("problem", "problem_from", "problem_until", "id"))
    findings = list(MachineFinding.objects.filter(repository=repository, problem__in=times).defer("blamed"))
    whole_jobs = [(item.problem, IncidentMember(job, job.at)) for item in findings for job in jobs.of(item.job_ids)]
    fixed = [(problem, since, until) for problem, since, until, _ in stored]
    fixed += [(problem, item.at, item.at) for problem, item in whole_jobs]
    spans = _widened({problem: TimeSpan(min(own), max(own)) for problem, own in times.items()}, fixed)
    verdicts = FailureVerdict.objects.filter(repository=repository, problem__in=times).values_list(*COLUMNS)
    while True:
        reach = _reach(spans)
        rows = list(verdicts.filter(problem_at__range=reach))
        spans = _widened(spans, [*fixed, *((row[0], row[1], row[1]) for row in rows)])
        if _reach(spans) == reach:
            break
    rows = [row for row in rows if spans[row[0]].since <= row[1] <= spans[row[0]].until]
    jobs.load(key for row in rows for key in row[2:5] if key)
    found = [(problem, item) for problem, item in whole_jobs if spans[problem].since <= item.at <= spans[problem].until]
    for problem, at, job, good, fixed_by, like, _, key, test, signature, cause, recovered in rows:
        failed_job = jobs[job].failed and not recovered
        bounds = jobs.get(good), jobs.get(fixed_by), like
        found.append((problem, IncidentMember(jobs[job], at, key, test, signature, cause, failed_job, *bounds)))
    found.sort(key=lambda pair: (pair[1].job.id, pair[1].test or "", pair[1].signature))
    inside = [key for problem, since, _, key in stored if spans[problem].since <= since <= spans[problem].until]
    return IncidentScope(
        {problem: [item for _, item in pairs] for problem, pairs in group_by(found, lambda pair: pair[0]).items()},
        list(Incident.objects.in_bulk(inside).values()),
        {row[7]: row[6] for row in rows},
        {job: item.reason for item in findings for job in item.job_ids},
    )


def _widened(spans: Mapping[str, TimeSpan], stretches: Sequence[tuple[str, datetime, datetime]]) -> dict[str, TimeSpan]:
    """Each span, with every stretch of its problem that is chained to it."""
    widened = dict(spans)
    for problem, own in group_by(stretches, lambda stretch: stretch[0]).items():
        (since, until), gap = spans[problem], ProblemKey.parse(problem).gap
        for _, start, end in sorted(own):
            if start <= until + gap:
                until = max(until, end)
        for _, start, end in sorted(own, key=lambda stretch: stretch[2], reverse=True):
            if end >= since - gap:
                since = min(since, start)
        widened[problem] = TimeSpan(since, until)
    return widened


def _reach(spans: Mapping[str, TimeSpan]) -> TimeSpan:
    padded = [(span, ProblemKey.parse(problem).gap) for problem, span in spans.items()]
    return TimeSpan(min(span.since - gap for span, gap in padded), max(span.until + gap for span, gap in padded))
