"""Finds the verdicts that changed jobs can alter: those that read their tests, signatures, lanes or pull requests."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from hud.ci.models import Failure, Job, Pack, Report, TestFile
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import MAX_EVIDENCE_SPAN, JobFacts
from hud.triage.analysis.infrastructure import ROAMING_KINDS
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.models import FailureVerdict, Footprint

FailureKey = tuple[str | None, str, str]
"""A failure's test, digest and kind."""


@dataclass
class AffectedVerdicts:
    failures: set[int]
    jobs: set[int]
    footprints: dict[int, list[FailureKey]]
    """Those that differ from the stored ones."""


def find_affected_verdicts(
    repository: Repository, jobs: Collection[JobFacts], news: Collection[int], rejudged: Collection[int]
) -> AffectedVerdicts:
    """Of the `jobs`, only those among `news` have facts that other verdicts may not have seen."""
    ids = {job.id for job in jobs}
    changed = [job for job in jobs if job.id in news]
    siblings = _siblings(repository, changed)
    rows = list(_failures_of(ids | siblings | set(rejudged)))
    current = group_by((row for row in rows if row[1] in ids), lambda row: row[1])
    stored = {key: [tuple(trace) for trace in row.failures] for key, row in Footprint.objects.in_bulk(ids).items()}
    footprints = {key: [row[2:] for row in current.get(key, ())] for key in {*current, *stored}}
    affected = AffectedVerdicts(
        {row[0] for row in rows},
        {job.id for job in jobs if job.failed} | siblings | set(rejudged),
        {key: traces for key, traces in footprints.items() if traces != stored.get(key)},
    )
    if changed:
        since = min(job.at for job in changed)
        until = max(job.at for job in changed)
        traces = {row[2:] for row in rows if row[1] in news or row[1] in siblings}
        traces.update(trace for key, old in stored.items() if key in news for trace in old)
        on_trunk = [job for job in changed if job.on_trunk]
        affected.failures.update(_reading_failures(repository, traces, since, until))
        affected.failures.update(_reading_passes(repository, on_trunk, since, until))
        affected.jobs.update(_cut_short_after([job for job in on_trunk if job.passed], since, until))
    return affected


def _siblings(repository: Repository, changed: Collection[JobFacts]) -> set[int]:
    """Failed jobs for which a changed one may be a re-run, or a run of the same pull request."""
    failed = Job.objects.filter(repository=repository).values_list("id", "lane_id", "failed")
    lanes = {job.lane for job in changed}
    found = set[int]()
    for batch in batches(changed):
        pulls = {job.pull for job in batch if job.pull}
        commits = {job.sha for job in batch}
        rows = (*failed.filter(pull__in=pulls), *failed.filter(sha__in=commits))
        found.update(key for key, lane, is_failed in rows if is_failed and lane in lanes)
    return found


def _failures_of(job_ids: Iterable[int]) -> Iterator[tuple[int, int, str | None, str, str]]:
    for batch in batches(job_ids):
        failures = Failure.objects.filter(job_id__in=batch).order_by("job_id", "position")
        yield from failures.values_list("id", "job_id", "test", "digest", "kind")


def _reading_failures(
    repository: Repository, traces: Collection[FailureKey], since: datetime, until: datetime
) -> set[int]:
    readers = Failure.objects.filter(
        repository=repository,
        happened_at__range=(since - MAX_EVIDENCE_SPAN, until + MAX_EVIDENCE_SPAN),
        judgement__reads_from__lte=until,
        judgement__reads_until__gt=since,
    ).order_by()
    found: set[int] = set()
    for tests in batches({test for test, _, _ in traces if test}):
        found.update(readers.filter(test__in=tests).values_list("id", flat=True))
    for digests in batches({digest for test, digest, kind in traces if not test or kind in ROAMING_KINDS}):
        across_tests = readers.filter(Q(test=None) | Q(kind__in=ROAMING_KINDS), digest__in=digests)
        found.update(across_tests.values_list("id", flat=True))
    return found


def _reading_passes(repository: Repository, jobs: Collection[JobFacts], since: datetime, until: datetime) -> set[int]:
    if not jobs:
        return set()
    readers = FailureVerdict.objects.filter(
        repository=repository, reads_from__lte=until, reads_until__gt=since, reads_until__lte=until + MAX_EVIDENCE_SPAN
    )
    lanes = {job.lane for job in jobs}
    of_lanes = readers.filter(reads_lanes__isnull=False).values_list("failure_id", "reads_lanes")
    found = {key for key, read in of_lanes if not lanes.isdisjoint(read or ())}
    for paths in batches(reported_files(jobs)):
        found.update(readers.filter(reads_file__in=paths).values_list("failure_id", flat=True))
    return found


def reported_files(jobs: Iterable[JobFacts]) -> set[str]:
    """The test files in their reports."""
    paths: set[str] = set()
    for batch in batches(job.id for job in jobs):
        reports = list(Report.objects.filter(job_id__in=batch).values_list("id", flat=True))
        files = list(Pack.objects.filter(report_id__in=reports).values_list("file_id", flat=True).distinct())
        paths.update(TestFile.objects.filter(id__in=files).values_list("path", flat=True))
    return paths


def _cut_short_after(passing: Collection[JobFacts], since: datetime, until: datetime) -> set[int]:
    """A passing run tells how many tests a shard that stopped early has."""
    later = Job.objects.filter(lane__in={job.lane for job in passing}, stopped_early=True, failed=True)
    return set(later.filter(created_at__range=(since, until + THRESHOLDS.look_back)).values_list("id", flat=True))


def save_judged_failures(footprints: dict[int, list[FailureKey]]) -> None:
    for batch in batches(sorted(footprints), 500):
        with transaction.atomic():
            Footprint.objects.filter(job_id__in=batch).delete()
            Footprint.objects.bulk_create(Footprint(job_id=key, failures=footprints[key]) for key in batch)
