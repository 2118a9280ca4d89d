"""Finds the verdicts that changed jobs can alter: those that read their tests, signatures, lanes or pull requests."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Min, QuerySet

from hud.ci.models import Failure, Job, Pack, Report, TestFile, conditions
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import MAX_EVIDENCE_SPAN, JobFacts, TimeSpan
from hud.triage.analysis.infrastructure import ROAMING_KINDS
from hud.triage.analysis.similar_errors import MOVING_KINDS, class_of
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause
from hud.triage.models import FailureVerdict, Footprint
from hud.triage.queries.duplicates import JsonList, all_values
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.services.unchanged import find_unchanged_verdicts

FailureKey = tuple[str | None, str, str]
"""A failure's test, digest and kind."""


class _FailureRow(NamedTuple):
    id: int
    job_id: int
    key: FailureKey


class _ChangedShards(NamedTuple):
    shards: Collection[int | None]
    fewest: float
    """The fewest shards that the lane had on the jobs' commits. Any job can stand for a shard beyond those."""


@dataclass
class AffectedVerdicts:
    """The ids of the failures and jobs whose verdicts must be recomputed."""

    failures: set[int]
    jobs: set[int]
    footprints: dict[int, list[FailureKey]]
    """By job id, the failures that a job has now, where they differ from those that it had when last judged."""


def find_affected_verdicts(
    repository: Repository, jobs: Collection[JobFacts], news: Collection[int], rejudged: Collection[int]
) -> AffectedVerdicts:
    """Return the failures and jobs whose verdicts must be recomputed.

    Those of `jobs` and of the ids in `rejudged` always are. `news` are the ids of the `jobs` with new facts, which
    other jobs' verdicts may depend on.
    """
    job_ids = {job.id for job in jobs}
    changed = [job for job in jobs if job.id in news]
    siblings = _siblings(repository, changed)
    failures = list(_failures_of(job_ids | siblings | set(rejudged)))
    stored = {
        job_id: [tuple(key) for key in judged.failures] for job_id, judged in Footprint.objects.in_bulk(job_ids).items()
    }
    current: dict[int, list[FailureKey]] = {job_id: [] for job_id in stored}
    for failure in failures:
        if failure.job_id in job_ids:
            current.setdefault(failure.job_id, []).append(failure.key)
    affected = AffectedVerdicts(
        failures={failure.id for failure in failures},
        jobs={job.id for job in jobs if job.failed} | siblings | set(rejudged),
        footprints={job_id: keys for job_id, keys in current.items() if keys != stored.get(job_id)},
    )
    if changed:
        since = min(job.at for job in changed)
        until = max(job.at for job in changed)
        keys = {failure.key for failure in failures if failure.job_id in news}
        # Other verdicts may also rest on a failure that the job no longer has.
        keys.update(key for job_id, old_keys in stored.items() if job_id in news for key in old_keys)
        on_trunk = [job for job in changed if job.on_trunk]
        readers = _reading_other_tests(repository, keys, since, until, of_trunk=bool(on_trunk))
        # A job can be a pass in the histories of its siblings' failures, which other tests' verdicts do not read.
        keys.update(failure.key for failure in failures if failure.job_id in siblings)
        readers |= _reading_histories(repository, keys, since, until)
        readers |= _reading_passes(repository, on_trunk, since, until)
        readers -= affected.failures
        period = TimeSpan(since - MAX_EVIDENCE_SPAN, until + MAX_EVIDENCE_SPAN)
        affected.failures |= readers - find_unchanged_verdicts(JobFactsCache(repository), readers, period)
        affected.jobs.update(_cut_short_after([job for job in on_trunk if job.passed], since, until))
    return affected


def _siblings(repository: Repository, changed: Collection[JobFacts]) -> set[int]:
    """Return the ids of the failed jobs for which a changed one may be a rerun, or a run of the same pull request."""
    jobs = Job.objects.filter(repository=repository).values_list("id", "lane_id", "failed")
    lanes = {job.lane for job in changed}
    siblings = set[int]()
    for batch in batches(changed):
        pulls = {job.pull for job in batch if job.pull}
        commits = {job.sha for job in batch}
        rows = (*jobs.filter(pull__in=pulls), *jobs.filter(sha__in=commits))
        siblings.update(job_id for job_id, lane, is_failed in rows if is_failed and lane in lanes)
    return siblings


def _failures_of(job_ids: Iterable[int]) -> Iterator[_FailureRow]:
    for batch in batches(job_ids):
        failures = Failure.objects.filter(job_id__in=batch).order_by("job_id", "position")
        for failure_id, job_id, test, digest, kind in failures.values_list("id", "job_id", "test", "digest", "kind"):
            yield _FailureRow(failure_id, job_id, (test, digest, kind))


def _reading_histories(
    repository: Repository, keys: Collection[FailureKey], since: datetime, until: datetime
) -> set[int]:
    """Return the ids of these tests' failures, and of these errors' outside tests, whose verdicts read the period."""
    readers = Failure.objects.filter(
        repository=repository,
        happened_at__range=(since - MAX_EVIDENCE_SPAN, until + MAX_EVIDENCE_SPAN),
        judgement__reads_from__lte=until,
        judgement__reads_until__gt=since,
    ).order_by()
    failure_ids: set[int] = set()
    for tests in batches({test for test, _, _ in keys if test}):
        failure_ids.update(all_values(readers.filter(test__in=tests), "id"))
    for digests in batches({digest for test, digest, kind in keys if not test or kind in ROAMING_KINDS}):
        failure_ids.update(all_values(readers.filter(test=None, digest__in=digests), "id"))
    return failure_ids


def _reading_other_tests(
    repository: Repository, keys: Collection[FailureKey], since: datetime, until: datetime, *, of_trunk: bool
) -> set[int]:
    """Return the ids of the failures whose verdicts read where else these errors appeared in the period.

    `of_trunk` is whether any of them may be trunk's.
    """
    roaming = {digest for test, digest, kind in keys if not test or kind in ROAMING_KINDS}
    # A pull request's verdict also reads the same error in the other tests of its class.
    in_classes = {(class_of(test), digest) for test, digest, kind in keys if test and kind in MOVING_KINDS}
    readers = _readers(repository, since, until).filter(reads_other_tests=True)
    if not of_trunk:
        # Of other tests, trunk's first failure in a regression reads only trunk's: whether the error roams there.
        readers = readers.exclude(
            conditions.on_trunk("failure__job__"), verdict=Verdict.NEW, cause=Cause.REGRESSION, overruled=False
        )
    failure_ids = set()
    for digests in batches(roaming.union(digest for _, digest in in_classes)):
        rows = readers.filter(failure__digest__in=digests).values_list(
            "failure_id", "failure__test", "failure__digest", "failure__kind", "failure__job__pull"
        )
        for failure_id, test, digest, kind, pull in rows:
            in_class = test and pull is not None and (class_of(test), digest) in in_classes
            if in_class or (kind in ROAMING_KINDS and digest in roaming):
                failure_ids.add(failure_id)
    return failure_ids


def _readers(repository: Repository, since: datetime, until: datetime) -> QuerySet[FailureVerdict]:
    """Return the verdicts whose evidence overlaps the period."""
    return FailureVerdict.objects.filter(
        repository=repository, reads_from__lte=until, reads_until__gt=since, reads_until__lte=until + MAX_EVIDENCE_SPAN
    )


def _reading_passes(repository: Repository, jobs: Collection[JobFacts], since: datetime, until: datetime) -> set[int]:
    """Return the ids of the failures whose verdicts read these jobs' lanes or test files in the period."""
    if not jobs:
        return set()
    readers = _readers(repository, since, until)
    shards = _changed_shards(repository, jobs)
    of_lanes = readers.filter(reads_lanes__isnull=False).values_list("reads_lanes").annotate(ids=JsonList("pk"))
    failure_ids = {
        failure_id
        for entries, ids in of_lanes
        if any(_reads_shards(entry, shards) for entry in entries or ())
        for failure_id in ids
    }
    # With one more commit, trunk may no longer be so sparse that a verdict reads the longer period.
    failure_ids.update(all_values(readers.filter(reads_sparse_trunk=True), "failure_id"))
    for paths in batches(reported_files(jobs)):
        failure_ids.update(all_values(readers.filter(reads_file__in=paths), "failure_id"))
        # A whole file's failure has the file's path as its id.
        failure_ids.update(readers.filter(reads_file="", failure__test__in=paths).values_list("failure_id", flat=True))
    return failure_ids


def _changed_shards(repository: Repository, jobs: Collection[JobFacts]) -> dict[int, _ChangedShards]:
    """Return, by lane, which shards' passes these jobs can change."""
    fewest: dict[int, int] = {}
    for shas in batches({job.sha for job in jobs}):
        sharded = Job.objects.filter(repository=repository, sha__any=shas, num_shards__gt=0).order_by()
        for lane, count in sharded.values_list("lane_id").annotate(Min("num_shards")):
            fewest[lane] = min(count, fewest.get(lane, count))
    return {
        lane: _ChangedShards({job.shard for job in of_lane}, fewest.get(lane, math.inf))
        for lane, of_lane in group_by(jobs, lambda job: job.lane).items()
    }


def _reads_shards(entry: int | Sequence[int], changed: Mapping[int, _ChangedShards]) -> bool:
    """Return whether an entry of `FailureVerdict.reads_lanes` covers a changed shard."""
    if isinstance(entry, int):
        return entry in changed
    lane, *shards = entry
    return lane in changed and any(shard in changed[lane].shards or shard > changed[lane].fewest for shard in shards)


def reported_files(jobs: Iterable[JobFacts]) -> set[str]:
    """Return the paths of the test files in the jobs' reports."""
    paths: set[str] = set()
    for batch in batches(job.id for job in jobs):
        reports = list(Report.objects.filter(job_id__in=batch).values_list("id", flat=True))
        files = list(Pack.objects.filter(report_id__in=reports).values_list("file_id", flat=True).distinct())
        paths.update(TestFile.objects.filter(id__in=files).values_list("path", flat=True))
    return paths


def _cut_short_after(passing: Collection[JobFacts], since: datetime, until: datetime) -> set[int]:
    """Return the ids of these lanes' later jobs that stopped early, since a pass shows how many tests they missed."""
    later = Job.objects.filter(lane__in={job.lane for job in passing}, stopped_early=True, failed=True)
    return set(later.filter(created_at__range=(since, until + THRESHOLDS.look_back)).values_list("id", flat=True))


def save_judged_failures(footprints: dict[int, list[FailureKey]]) -> None:
    """Store which failures each job had when it was judged."""
    for batch in batches(sorted(footprints), 500):
        with transaction.atomic():
            Footprint.objects.filter(job_id__in=batch).delete()
            Footprint.objects.bulk_create(Footprint(job_id=job_id, failures=footprints[job_id]) for job_id in batch)
