"""Incidents as pages and the API show them: each with those that people merged into it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from heapq import nsmallest
from typing import NamedTuple

import orjson
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast, Coalesce

from hud.ci.models import Commit, Failure, Job, Lane
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.queries.batching import batches
from hud.core.queries.instances import load_only
from hud.owners.queries import owner_matcher
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import Activity, Incident, IncidentJob
from hud.triage.queries.incident_costs import IncidentCost, shared_cost
from hud.triage.queries.jobs import listed_jobs

MAX_CANDIDATES = 100
OWNED_KINDS = (IncidentKind.REGRESSION, IncidentKind.FLAKY)


class IncidentEntry(NamedTuple):
    """The fields needed to filter and sort an incident, counted together with those merged into it."""

    id: int
    kind: str
    branch: str
    title: str
    first_seen: datetime
    last_seen: datetime
    failed_job_count: int
    gpu_hours: float
    state: str
    pulls: int
    gpus: Sequence[str] = ()
    test: str | None = None
    """The test, if it is the incident of that test's flakes alone."""

    @property
    def pk(self) -> int:
        """The id, under the name that an `Incident` has for it."""
        return self.id


@dataclass(frozen=True)
class IncidentSummary:
    """An incident together with those merged into it. Its title, reason and suspects are on `incident`."""

    incident: Incident
    merged: Sequence[Incident] = ()

    @property
    def parts(self) -> list[Incident]:
        """The incident and those merged into it."""
        return [self.incident, *self.merged]

    @property
    def state(self) -> str:
        """The state: `open` while any part is, otherwise `resolved`."""
        return "open" if any(part.state == "open" for part in self.parts) else "resolved"

    @property
    def first_seen(self) -> datetime:
        """The time of the first job of any part."""
        return min(part.first_seen for part in self.parts)

    @property
    def last_seen(self) -> datetime:
        """The time of the last job of any part."""
        return max(part.last_seen for part in self.parts)

    @property
    def tests(self) -> list[str]:
        """The tests of all parts."""
        return sorted({test for part in self.parts for test in part.tests})

    @property
    def owned_tests(self) -> list[str]:
        """The tests whose owners own the incident. A test that a bad host or an outage hit is not at fault."""
        return sorted({test for part in self.parts if part.kind in OWNED_KINDS for test in part.tests})

    @property
    def hosts(self) -> list[str]:
        """The hosts of all parts."""
        return sorted({host for part in self.parts for host in part.hosts})

    @property
    def gpus(self) -> list[str]:
        """The GPU families of all parts."""
        return sorted({gpu for part in self.parts for gpu in part.gpus})

    @property
    def pulls(self) -> list[int]:
        """The numbers of the pull requests that any part hit."""
        return sorted({pull for part in self.parts for pull in part.pulls})

    @property
    def failed_job_count(self) -> int:
        """The number of failed jobs. One that two parts hit counts once, as do its GPU-hours."""
        return sum(part.failed_job_count for part in self.parts) - self._shared.failed_jobs

    @property
    def gpu_hours(self) -> float:
        """The GPU-hours of the failed jobs."""
        return round(sum(part.gpu_hours for part in self.parts) - self._shared.gpu_hours, 3)

    @cached_property
    def _shared(self) -> IncidentCost:
        return shared_cost(self.parts) if self.merged else IncidentCost()

    @property
    def impact(self) -> int:
        """The jobs that it failed, with each pull request that it hit counted on top."""
        return self.failed_job_count + len(self.pulls)

    @property
    def entry(self) -> IncidentEntry:
        """The summary as an entry of a list."""
        return IncidentEntry(
            id=self.incident.id,
            kind=self.incident.kind,
            branch=self.incident.branch,
            title=self.incident.title,
            first_seen=self.first_seen,
            last_seen=self.last_seen,
            failed_job_count=self.failed_job_count,
            gpu_hours=self.gpu_hours,
            state=self.state,
            pulls=len(self.pulls),
            gpus=self.gpus,
        )


@dataclass(frozen=True)
class SuspectCommit:
    """A commit that may have caused a regression, and why it is suspected."""

    commit: Commit
    why: str
    """Empty if nothing sets it apart."""


def incident_summaries(
    selection: Selection, *, kind: str | None = None, state: str | None = None
) -> list[IncidentSummary]:
    """Return the incidents that were going on at some time in the window: open ones first, then by impact.

    An incident without a GPU family, such as a broken build, counts for the families that its workflows test.
    """
    return summarize_entries(incident_entries(selection, kind=kind, state=state))


def incident_entries(selection: Selection, *, kind: str | None = None, state: str | None = None) -> list[IncidentEntry]:
    """Return the incidents of `incident_summaries` as light entries, since hundreds of tests can be flaky at once."""
    stored = Incident.objects.filter(repository=selection.repository)
    current = _going_on(selection)
    merged = list(stored.filter(merged_into__isnull=False, withdrawn=False).values_list("merged_into_id", flat=True))
    alone = stored.filter(current, merged_into=None).exclude(id__in=merged)
    columns = ("id", "kind", "branch", "title", "first_seen", "last_seen", "failed_job_count", "gpu_hours")
    entries = []
    texts = Cast("pulls", TextField()), Cast("gpus", TextField())
    for *fields, resolved_at, problem, test_file, pulls, gpus in alone.values_list(
        *columns, "resolved_at", "problem", "test_file", *texts
    ):
        # Counting commas is many times as fast as parsing each list.
        pull_count = 0 if pulls == "[]" else pulls.count(",") + 1
        is_resolved = resolved_at and not (selection.pinned and resolved_at >= selection.until)
        test = None if test_file is None else problem.partition(":")[2]
        entries.append(
            IncidentEntry._make((*fields, "resolved" if is_resolved else "open", pull_count, orjson.loads(gpus), test))
        )
    if merged:
        parts = stored.filter(current, Q(id__in=merged) | Q(merged_into__isnull=False))
        groups = _summaries(list(set(parts.values_list(Coalesce("merged_into_id", "id"), flat=True))))
        entries += [group.entry for group in groups]
    entries = entries_on_gpu(entries, selection)
    if selection.owner:
        is_owned = owner_matcher(selection.repository, selection.owner)
        named = stored.filter(current, kind__in=OWNED_KINDS).values_list(Coalesce("merged_into_id", "id"), "tests")
        owned = {key for key, tests in named if is_owned(tests)}
        entries = [entry for entry in entries if entry.id in owned]
    return sorted(
        (candidate for candidate in entries if kind in (None, candidate.kind) and state in (None, candidate.state)),
        key=lambda candidate: (
            candidate.state != "open",
            -candidate.failed_job_count - candidate.pulls,
            -candidate.last_seen.timestamp(),
            candidate.id,
        ),
    )


def _going_on(selection: Selection) -> Q:
    """Match the incidents that were going on at some time in the window."""
    return Q(Q(resolved_at=None) | Q(last_seen__gte=selection.since), first_seen__lte=selection.last, withdrawn=False)


def open_at_end(selection: Selection) -> Q:
    """Match the incidents that are open or, if the reader chose the period's end, that were open then."""
    if not selection.pinned:
        return Q(resolved_at=None)
    return Q(Q(resolved_at=None) | Q(resolved_at__gte=selection.until), first_seen__lt=selection.until)


def workflows_on_gpu(selection: Selection) -> list[str]:
    """Return the workflows that have had a job on this GPU family since the window began."""
    jobs = Job.objects.filter(
        repository=selection.repository, gpu=selection.gpu, created_at__gte=selection.since
    ).values("lane_id")
    return list(
        Lane.objects.filter(repository=selection.repository, pk__in=jobs).values_list("workflow", flat=True).distinct()
    )


def entries_on_gpu(entries: list[IncidentEntry], selection: Selection) -> list[IncidentEntry]:
    """Return the entries of the selection's GPU family, and those without one that hit a workflow which tests it."""
    if not selection.gpu:
        return entries
    held_up = set[int]()
    for ids in batches(entry.id for entry in entries if not entry.gpus):
        parts = Incident.objects.filter(Q(id__in=ids) | Q(merged_into__in=ids)).values("id")
        hit = IncidentJob.objects.filter(incident__in=parts, job__lane__workflow__in=workflows_on_gpu(selection))
        held_up.update(hit.values_list(Coalesce("incident__merged_into_id", "incident_id"), flat=True).distinct())
    return [entry for entry in entries if selection.gpu in entry.gpus or entry.id in held_up]


def summarize_entries(entries: Iterable[IncidentEntry]) -> list[IncidentSummary]:
    """Return the whole summary of each entry."""
    return _summaries([entry.id for entry in entries])


def _summaries(ids: Sequence[int]) -> list[IncidentSummary]:
    """Read the incidents, with those merged into them, in the order of `ids`."""
    stored: dict[int, Incident] = {}
    for batch in batches(ids):
        parts = Incident.objects.filter(Q(id__in=batch) | Q(merged_into__in=batch, withdrawn=False))
        stored |= {item.id: item for item in sorted(parts, key=lambda item: item.id)}
    merged = group_by(stored.values(), lambda item: item.merged_into_id)
    return [IncidentSummary(stored[key], merged.get(key, ())) for key in ids]


def merge_choices(incident: Incident, selection: Selection) -> list[tuple[int, str]]:
    """Return the id and title of the incidents to merge this one into: its kind first, then by how near they began."""
    stored = Incident.objects.filter(repository=selection.repository)
    leaders = stored.filter(_going_on(selection)).values(leader=Coalesce("merged_into_id", "id"))
    others = stored.filter(id__in=leaders).exclude(id=incident.id).values_list("kind", "first_seen", "id", "title")
    ranked = ((kind != incident.kind, abs(at - incident.first_seen), key, title) for kind, at, key, title in others)
    return [(key, title) for _, _, key, title in nsmallest(MAX_CANDIDATES, ranked)]


def incident_summary(incident: Incident) -> IncidentSummary:
    """Return an incident together with those merged into it.

    A page should send its reader on to `merged_into` or `superseded_by`, where one is set.
    """
    return IncidentSummary(incident, sorted(incident.merged.filter(withdrawn=False), key=lambda part: part.pk))


def incident_jobs(summary: IncidentSummary) -> QuerySet[Job]:
    """Return the incident's jobs, newest first, with everything that a row shows."""
    members = IncidentJob.objects.filter(incident__in=summary.parts).values("job_id")
    return listed_jobs(summary.incident.repository).filter(id__in=members).order_by("-created_at", "-id")


def failed_job_ids(summary: IncidentSummary) -> set[int]:
    """Return the ids of the jobs that the incident failed. In its others, its tests passed on a retry."""
    return set(IncidentJob.objects.filter(incident__in=summary.parts, failed_job=True).values_list("job_id", flat=True))


def newest_incident_jobs(summary: IncidentSummary, most: int) -> list[Job]:
    """Return the incident's newest jobs, with their lanes and only the fields that a chart or a link shows."""
    members = IncidentJob.objects.filter(incident__in=summary.parts).values("job_id")
    shown = ("id", "lane_id", "run_id", "created_at", "sha", "pull", "host", "failed", "shard", "num_shards")
    jobs = load_only(Job.objects.filter(id__in=members).order_by("-created_at", "-id")[:most], *shown)
    lanes = Lane.objects.in_bulk({job.lane_id for job in jobs})
    for job in jobs:
        job.lane = lanes[job.lane_id]
    return jobs


def incident_failures(summary: IncidentSummary) -> QuerySet[Failure]:
    """Return the incident's failures, newest first, each with its job, lane and verdict.

    A host's incident can have jobs but no failures.
    """
    failures = Failure.objects.filter(judgement__incident__in=summary.parts)
    return failures.select_related("judgement", "job__lane").defer("job__step_rows").order_by("-happened_at", "id")


def incident_suspects(incident: Incident) -> list[SuspectCommit]:
    """Return a regression's stored suspect commits, likeliest first."""
    stored = Commit.objects.filter(repository_id=incident.repository_id, sha__in=incident.suspect_commits)
    commits = {commit.sha: commit for commit in stored}
    return [SuspectCommit(commits[item["sha"]], item["why"]) for item in incident.suspects if item["sha"] in commits]


def incident_activity(summary: IncidentSummary) -> QuerySet[Activity]:
    """Return an incident's notes and actions, oldest first, with those on the incidents that it took over."""
    parts = summary.parts
    return Activity.objects.filter(Q(incident__in=parts) | Q(incident__superseded_by__in=parts))


def incidents_of_jobs(job_ids: Iterable[int]) -> dict[int, list[Incident]]:
    """Return each job's incidents by job id. A merged incident is replaced by the one that it was merged into."""
    members = IncidentJob.objects.filter(job_id__in=list(job_ids), incident__withdrawn=False).order_by("incident_id")
    by_job = group_by(members.select_related("incident__merged_into"), lambda member: member.job_id)
    return {
        job_id: list(dict.fromkeys(member.incident.merged_into or member.incident for member in items))
        for job_id, items in by_job.items()
    }
