"""Reads single tests' runs out of the packs. That takes one pack for each run, so it serves few tests at a time."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, Max, Min, Q

from hud.ci.models import Failure, Job, Lane, Pack, Report, conditions
from hud.ci.models.packing import pick_results, unpack_outcomes
from hud.ci.queries.selections import DAY, Selection
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.queries.rollups import positions_in_lists, stored_tests
from hud.triage.queries.test_counts import counted_jobs
from ingest.records.results import Outcome

MAX_RUNS = 2000
FEW_FILES = 2
JOB_FIELDS = ("lane", "created_at", "sha", "branch", "pull", "gpu", "host", "pool", "gpu_uuids", "failed")


class PackedResult(NamedTuple):
    """One test's `Outcome` and duration in one job."""

    job_id: int
    outcome: int
    seconds: float


@dataclass(frozen=True)
class TestRun:
    """One run of a test, with its job and any failure."""

    job: Job
    """With its lane."""
    outcome: Outcome
    seconds: float | None
    failure: Failure | None
    """With its `judgement`, once it has one. Set for a failed or flaky run."""
    counts: bool = True
    """It is among the test's runs. A skip is not, nor a job that `counted_jobs` leaves out."""


def runs_of_test(selection: Selection, test: str, *, limit: int = MAX_RUNS) -> list[TestRun]:
    """Return a test's runs, newest first. Skips and runs that do not count are included; a crash has no duration."""
    repository = selection.repository
    reader = ResultReader(repository, selection.since, selection.last, selection.filters("report__job__"))
    results = {item.job_id: item for _, item in reader.results(stored_tests(repository, [test]))}
    rows = selection.failures().filter(test=test).select_related("judgement").defer("excerpt_text")
    failures = {failure.job_id: failure for failure in rows}
    job_ids = {*results, *failures}
    jobs = Job.objects.only(*JOB_FIELDS).annotate(
        is_evidence=ExpressionWrapper(conditions.evidence(), BooleanField()),
        is_counted=ExpressionWrapper(counted_jobs(selection, among=job_ids), BooleanField()),
    )
    ran: list[Any] = [job for ids in batches(job_ids) for job in jobs.filter(id__any=ids)]
    lanes = Lane.objects.in_bulk({job.lane_id for job in ran})
    runs = []
    for job in sorted(ran, key=lambda job: (job.created_at, job.id), reverse=True)[:limit]:
        result = results.get(job.id, PackedResult(job.id, Outcome.FAILED, math.nan))
        failure = failures.get(job.id)
        outcome = Outcome(result.outcome)
        counts = job.is_counted and outcome >= Outcome.PASSED
        job.lane = lanes[job.lane_id]
        if failure:
            failure.job = job
            outcome = Outcome.FLAKY if failure.recovered else Outcome.FAILED
            counts = job.is_evidence
        runs.append(TestRun(job, outcome, None if math.isnan(result.seconds) else result.seconds, failure, counts))
    return runs


class ResultReader:
    """Picks single tests' results out of the packs of a period's jobs. `condition` filters the packs."""

    def __init__(self, repository: Repository, since: datetime, until: datetime, condition: Q) -> None:
        self.repository = repository
        self.times = (since, until)
        self.condition = condition

    @cached_property
    def _report_ids(self) -> tuple[int, int]:
        """Bounds for the ids of the period's reports, with a margin in case a job's time has been corrected."""
        since, until = self.times
        in_period = Q(happened_at__range=(since - DAY, until + DAY)) | Q(happened_at=None, job__isnull=False)
        ids = Report.objects.filter(in_period).aggregate(low=Min("id"), high=Max("id"))
        return ids["low"] or 0, ids["high"] or 0

    def results(self, tests: Mapping[str, tuple[int, int]]) -> Iterator[tuple[str, PackedResult]]:
        """Yield each result of the tests, which are given with their ids as `stored_tests` returns them."""
        for job_id, indexes, packed in self._packs_with(tests):
            for test, (outcome, seconds) in zip(indexes, pick_results(packed, indexes.values()), strict=True):
                yield test, PackedResult(job_id, outcome, seconds)

    def outcomes(self, tests: Mapping[str, tuple[int, int]]) -> Iterator[tuple[str, int, int]]:
        """Yield each test, job id and `Outcome`. It is much quicker than `results`, since it reads no durations."""
        for job_id, indexes, packed in self._packs_with(tests):
            outcomes = unpack_outcomes(packed)
            yield from [(test, job_id, outcomes[index]) for test, index in indexes.items()]

    def passes(self, tests: Mapping[str, tuple[int, int]]) -> Iterator[tuple[str, int]]:
        """Yield the test and job id of each pass."""
        passed = int(Outcome.PASSED)
        return ((test, job_id) for test, job_id, outcome in self.outcomes(tests) if outcome == passed)

    def _packs_with(self, tests: Mapping[str, tuple[int, int]]) -> list[tuple[int, dict[str, int], bytes]]:
        """Return each pack that has any of the tests: its job's id, their indexes in it, and its packed results."""
        names = {key: test for test, (_, key) in tests.items()}
        files = {file for file, _ in tests.values()}
        packs = Pack.objects.filter(self.condition, file_id__in=files, report__job__created_at__range=self.times)
        # The bounds let the index skip the rest of each file's history, which for a few is cheaper than finding them.
        if len(files) > FEW_FILES:
            packs = packs.filter(report__id__range=self._report_ids)
        rows = list(packs.values_list("report__job_id", "test_list_id", "packed_results"))
        indexes = positions_in_lists({test_list for _, test_list, _ in rows}, names)
        return [(job_id, indexes[test_list], bytes(packed)) for job_id, test_list, packed in rows if indexes[test_list]]
